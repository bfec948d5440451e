"""report.html: one file, with no script and nothing to fetch."""

import functools
from collections import defaultdict
from typing import Any

import jinja2
from markupsafe import Markup

from bootgate.report import costs, coverage, text
from bootgate.report.model import Moment, Reach, Report

_DRAWN = ("step", "milestone", "fault", "recovery")
_TICK_SECONDS = (1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600)


def render(report: Report, template: str = "report.html", **more: Any) -> str:
    span = max([report.seconds, 1, *(moment.end for moment in report.timeline)])
    tick = next((step for step in _TICK_SECONDS if span / step <= 8), int(span / 8))
    drawn = {"span": span, "tick": tick, "lanes": _lanes(report), "grids": _grids(report)}
    return templates().get_template(template).render(report=report, **drawn, **more)


@functools.cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bootgate.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(text=text, coverage=coverage, units=costs.UNITS)
    environment.filters.update(zip=zip, seconds="{:.1f} s".format)
    return environment


def _printable(value: Any) -> Any:
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return text.printable(value) if is_text else value


def _lanes(report: Report) -> dict[str, list[Moment]]:
    """The timeline by node, after what belongs to the whole cluster."""
    lanes: dict[str, list[Moment]] = {name: [] for name in ("cluster", *report.setting.nodes)}
    for moment in sorted(report.timeline, key=lambda moment: (moment.start, moment.end)):
        if moment.kind in _DRAWN or not moment.ok:
            lanes.setdefault(moment.node or "cluster", []).append(moment)
    return {name: moments for name, moments in lanes.items() if moments}


def _grids(report: Report) -> dict[str, dict[tuple[str, str], Reach]]:
    """For each kind of traffic, its results by source and target."""
    grids: dict[str, dict[tuple[str, str], Reach]] = defaultdict(dict)
    for reach in report.reachability:
        source, target = (text.without_cluster(end, report) for end in (reach.source, reach.target))
        grids[reach.via][source, target] = reach
    return grids
