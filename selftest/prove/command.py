"""The options of `make prove`."""

from collections.abc import Sequence
from pathlib import Path

import click

from bootgate.cli.options import working
from bootgate.cli.results import NamedPath, out_option
from bootgate.config import userfile
from bootgate.config.profile.options import ClusterOptions
from bootgate.core import atomic, converge, events
from bootgate.core.errors import UsageError
from bootgate.report import authorship, folder
from bootgate.runner.settings import RunSettings
from selftest.prove import catalogue, judge, scenarios, table
from selftest.prove.baselines import Baselines
from selftest.prove.model import KnownFault
from selftest.prove.results import StoredResults, fingerprint
from selftest.prove.shared_cluster import SharedCluster
from selftest.prove.trial import Trials


@click.command("prove")
@click.argument("names", nargs=-1, metavar="[FAULT|GROUP]...")
@click.option("--list", "only_list", is_flag=True, help="Say what each fault is, and stop.")
@click.option("--table", "only_table", is_flag=True, help="Print what is known, and run nothing.")
@click.option("--rediagnose", is_flag=True, help="As --table, with today's rules on the bundles.")
@click.option("--again", is_flag=True, help="Also repeat the faults that are already proven.")
@click.option("--fresh", is_flag=True, help="Give every fault a cluster of its own.")
@click.option("--keep", is_flag=True, help="Leave the last cluster for the next call.")
@out_option("results/prove", "Where the results go, and are resumed from.")
@click.option("--assets", type=NamedPath(), metavar="DIR", help="Calico's parts.")
@click.option("--timeout-scale", type=float, default=1, metavar="X", help="Stretch every deadline.")
def command(
    names: tuple[str, ...],
    only_list: bool,
    only_table: bool,
    rediagnose: bool,
    again: bool,
    fresh: bool,
    keep: bool,
    out: Path,
    assets: Path | None,
    timeout_scale: float,
) -> None:
    """Cause known faults on real clusters, and check that the suite catches and names each.

    Without names, it also checks that every scenario is failed by some fault.
    """
    RunSettings(ClusterOptions(assets=assets), timeout_scale=timeout_scale).check()
    faults, stored = _select(names), StoredResults(out)
    if only_list:
        for fault in faults:
            click.echo(f"{fault.name:30} {fault.group:9} {fault.what}")
        return
    click.get_current_context().with_resource(folder.claimed(out, ["table.md"]))
    if rediagnose:
        for fault in faults:
            stored.rediagnose(fault.name)
    elif not only_table:
        due = [fault for fault in faults if again or not _is_proven(fault, stored)]
        # A short deadline is for tests that are meant to fail, and not for the staging.
        with working(), converge.patience(scale=max(1, timeout_scale)):
            bench, baselines = SharedCluster(out), Baselines(due)
            _try(due, Trials(stored, bench, baselines, assets, fresh, timeout_scale), keep)
    rows = [judge.row(fault, stored.get(fault.name)) for fault in faults]
    covered = None if names else judge.coverage(rows, list(scenarios.files()))
    table.show(rows, covered)
    atomic.write_text(out / "table.md", authorship.stamped(table.markdown(rows, covered)))
    raise SystemExit(judge.exit_code(rows, covered))


def _select(names: Sequence[str]) -> list[KnownFault]:
    faults = catalogue.faults()
    known = [*(fault.name for fault in faults), *dict.fromkeys(f.group for f in faults)]
    for name in names:
        if name not in known:
            hint = userfile.suggest(name, known)
            raise UsageError(f"there is no fault or group {name!r} (see --list); {hint}")
    return [fault for fault in faults if not names or {fault.name, fault.group} & {*names}]


def _is_proven(fault: KnownFault, stored: StoredResults) -> bool:
    attempt = stored.get(fault.name)
    current = attempt and attempt.fingerprint == fingerprint()
    return bool(current) and judge.row(fault, attempt).result in judge.PROVEN


def _try(faults: Sequence[KnownFault], trials: Trials, keep: bool) -> None:
    try:
        for number, fault in enumerate(catalogue.in_running_order(faults), 1):
            events.record("note", f"fault {number} of {len(faults)}: {fault.name}")
            row = judge.row(fault, trials.make(fault))
            events.record("note", " | ".join(filter(None, table.cells(row))))
    finally:
        if not keep:
            trials.bench.clear()
