"""The options of `make bench` and `make soak`."""

import dataclasses
from pathlib import Path

import click

from bootgate.cli.options import cluster_options, suite_option, working
from bootgate.cli.results import Judging, out_option
from bootgate.config.profile.options import ClusterOptions
from bootgate.report import authorship, folder

_PARTS = (
    *("start", "waits", "smoke", "default", "kubeadm", "shards", "full-shards", "gate", "rollout"),
    *("scale", "diff", "fail-fast", "blocked"),
)
_WRITES = ("summary.md",)


@click.command(cls=Judging, writes=_WRITES)
@click.argument("parts", nargs=-1, type=click.Choice(_PARTS))
@out_option("results/bench", "Where the runs and their summary go.")
def bench(parts: tuple[str, ...], out: Path) -> None:
    """Measure bootgate against its speed targets, on an idle machine with a warm cache.

    It exits 1 if one is missed.
    """
    from bootgate.core import atomic
    from selftest.bench import Bench, summary

    click.get_current_context().with_resource(folder.claimed(out, _WRITES))
    measuring = Bench(out)
    with working():
        figures = list(measuring.measure(parts or _PARTS))
    atomic.write_text(out / "summary.md", authorship.stamped(summary(figures, measuring.costs)))
    atomic.write_text(out / "durations.json", measuring.durations())
    click.echo(f"\n{summary(figures, {})}\nwith each run's tests: {out / 'summary.md'}")
    raise SystemExit(0 if all(figure.met for figure in figures) else 1)


@click.command(cls=Judging, writes=_WRITES)
@cluster_options
@click.option("--also", multiple=True, metavar="PROFILE", help="Take turns with it. Repeatable.")
@suite_option("default")
@click.option("--runs", type=click.IntRange(1, 999), default=20, show_default=True)
@click.option("--shuffle-every", type=click.IntRange(0), default=2, show_default=True, metavar="N")
@click.option("--load-every", type=click.IntRange(0), default=5, show_default=True, metavar="N")
@click.option(
    "--load", type=click.Choice(["steady", "bursts"]), default="steady", show_default=True
)
@out_option("results/soak", "Where the runs go, and are resumed from.")
def soak(
    options: ClusterOptions,
    also: tuple[str, ...],
    suite: str,
    runs: int,
    shuffle_every: int,
    load_every: int,
    load: str,
    out: Path,
) -> None:
    """Repeat a suite; every Nth round in random order, or under load.

    Steady load keeps each core busy. Bursts are 32 busy loops for 25 s of each minute, with a
    synced write of 600 MB.

    The same command resumes it. It exits 1 unless every run passed.
    """
    from bootgate.core import atomic
    from selftest import soak

    names = (options.profile, *also)
    profiles = [dataclasses.replace(options, profile=name).resolve().origin for name in names]
    plan = soak.Plan(
        profiles, [*options.argv()[2:], "--suite", suite], shuffle_every, load_every, load
    )
    click.get_current_context().with_resource(folder.claimed(out, _WRITES))
    reports = soak.repeat(plan, runs, out)
    written = soak.summary(plan, reports)
    atomic.write_text(out / "summary.md", authorship.stamped(written))
    click.echo(f"\n{written.splitlines()[0]}\n  summary: {out / 'summary.md'}")
    raise SystemExit(0 if soak.streak(reports) == len(reports) else 1)
