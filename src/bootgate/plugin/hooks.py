"""pytest's hooks and bootgate's fixtures. Nothing starts unless a selected test uses a cluster."""

import contextlib
import os
import warnings
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TextIO

import pytest

from bootgate.cluster.model import Cluster
from bootgate.core import events, interrupts
from bootgate.core.errors import BootgateError, HostError, UsageError
from bootgate.plugin import options
from bootgate.plugin.threads import ThreadFailures
from bootgate.report import terminal
from bootgate.runner import added_tests, each_addon, each_family, marks
from bootgate.runner.run import Run
from bootgate.runner.settings import RunSettings
from bootgate.runner.waves import Together
from bootgate.workloads.node import Node

RUN = pytest.StashKey[Run]()
# The outcome that pytest's plugins know for an attempt that does not count.
_REPEATED: str = "rerun"
_NAMING = "; pytest looks in files named test_*.py"


class Driver:
    """Hands in the run of `bootgate run`, which prints and exits by itself."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._collected: list[pytest.Item] = []
        self._all_loaded = True

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        config.stash[RUN] = self._run
        config.stash[added_tests.PLACES] = self._run.settings.tests

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._collected.append(item)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> None:
        run, config = self._run, session.config
        named = [Path(word.partition("::")[0]) for word in config.args]
        try:
            # A file that did not load has been reported as that.
            if self._all_loaded:
                added_tests.require_some(self._collected, named, _NAMING)
        except UsageError as error:
            if not run.begun:
                raise pytest.UsageError(error) from None
            run.problems.broke(error)
            items.clear()

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Generator[None, None, None]:
        """A listing has the ids that a report would have. pytest's depend on the folder."""
        items = session.items
        if session.config.option.collectonly and self._run.settings.tests:
            print(*map(marks.identify, items), sep="\n")
            session.items = []
        yield
        session.items = items

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str]:
        return "", "", ""

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        # A file that does not load or skips itself would take its tests out unnoticed.
        if not report.passed:
            self._all_loaded = False
            self._run.problems.broke(
                HostError(f"{report.nodeid} was not collected:\n{report.longrepr}")
            )

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:
            # It would print a banner for a stop that the report explains better.
            if self._run.begun:
                session.config.pluginmanager.unregister(name="terminalreporter")

    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage) -> None:
        # No error, since it may be a helper that is only named like a test.
        if warning_message.category is pytest.PytestCollectionWarning:
            events.record("warning", f"pytest: {str(warning_message.message).strip()}")

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._run.problems.broke(HostError(f"pytest broke down: {excinfo.value!r}"))


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add(parser)


def pytest_configure(config: pytest.Config) -> None:
    for marker in marks.MARKERS:
        config.addinivalue_line("markers", marker)
    if RUN not in config.stash:
        config.stash[RUN] = Run(options.read(config))
    config.pluginmanager.register(ThreadFailures(config.stash[RUN]))
    if config.option.collectonly and config.stash[RUN].settings.shard:
        raise pytest.UsageError(
            "a shard's tests cannot be listed, since the split depends on which of them the "
            "cluster can run; leave out the shard to list the whole suite"
        )


@pytest.hookimpl(trylast=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    each_addon.multiply(metafunc, metafunc.config.stash[RUN].settings)
    each_family.multiply(metafunc, metafunc.config.stash[RUN].settings)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    run, suite = config.stash[RUN], config.stash[RUN].settings.suite
    items[:] = [item for item in items if not each_addon.is_void(item)]
    others = [item for item in items if not marks.is_scenario(item)]
    scenarios = [item for item in items if marks.is_scenario(item)]
    chosen = [item for item in scenarios if _is_chosen(item, run.settings)]
    given = config.option
    only_lists = given.collectonly or given.showfixtures or given.show_fixtures_per_test
    try:
        if only_lists or not (run.begun or scenarios):
            items[:] = [*others, *chosen]
            return
        if not run.begun:
            run.begin(_real_stderr(config))
        if not run.pytest_args:
            added_tests.require_some(
                [*others, *chosen], run.settings.tests, f" of the {suite} suite"
            )
        others = others if run.share.leads else []
        run.selection, run.own_tests = marks.selection(config), any(map(marks.is_own, chosen))
        if getattr(config, "workerinput", None):
            raise HostError("bootgate overlaps its tests by itself; run it without xdist")
        if not chosen:
            wider = (
                f"; the {suite} suite has none of those, so try --suite full" if scenarios else ""
            )
            raise HostError(f"no test that uses a cluster is selected{wider}")
        for item in others:
            run.results.expect(item)
        items[:] = [*others, *run.plan(chosen, given.bootgate_shuffle)]
    except (BootgateError, OSError) as error:
        run.problems.broke(error)
        items.clear()


def _is_chosen(item: pytest.Item, settings: RunSettings) -> bool:
    # Whoever adds tests to the smoke suite wants them run, and need not mark them for it.
    added = settings.suite == "smoke" and added_tests.is_under(item, settings.tests)
    return marks.in_suite(item, "default" if added else settings.suite)


def pytest_collectstart(collector: pytest.Collector) -> None:
    if isinstance(collector, pytest.Module) and collector.config.stash[RUN].settings.tests:
        added_tests.keep_modules_apart(collector.path)


def pytest_runtestloop(session: pytest.Session) -> bool | None:
    """As pytest's own, but the run says whose turn it is, since a test may have to run again."""
    run = session.config.stash[RUN]
    if not run.begun or session.testsfailed or session.config.option.collectonly:
        return None
    with contextlib.closing(run.execution.turns(session.items)) as turns:
        for item, following in turns:
            session.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
            if session.shouldfail:
                raise session.Failed(session.shouldfail)
            if session.shouldstop:
                raise session.Interrupted(session.shouldstop)
    return True


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool | None:
    __tracebackhide__ = True
    return pyfuncitem.config.stash[RUN].execution.call(pyfuncitem) or None


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    error = call.excinfo.value if call.excinfo else None
    if not item.config.stash[RUN].execution.note(item, report, error):
        report.outcome = _REPEATED  # type: ignore[assignment]
    return report


def pytest_report_teststatus(report: pytest.TestReport) -> tuple[str, str, str] | None:
    return ("rerun", "R", "RERUN") if report.outcome == _REPEATED else None


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_sessionfinish(session: pytest.Session) -> Generator[None, None, None]:
    run = session.config.stash[RUN]
    try:
        # pytest tears down what an interrupt left, while the cluster is still there.
        with interrupts.shielded() if interrupts.received() else contextlib.nullcontext():
            yield
    finally:
        if run.begun and run.pytest_args is None:
            terminal.say("\n")
            try:
                run.finish()
                run.show()
                session.exitstatus = run.exit_code or session.exitstatus
            except BootgateError as error:
                terminal.say(f"bootgate: {error}")
                session.exitstatus = error.exit_code


@pytest.fixture
def _bootgate(request: pytest.FixtureRequest) -> Run:
    return request.config.stash[RUN]


@pytest.fixture
def cluster(request: pytest.FixtureRequest, _bootgate: Run) -> Iterator[Cluster]:
    """The cluster, at the stage that the test is marked with; by default, `networked`."""
    __tracebackhide__ = True
    with (
        _bootgate.execution.testing(request.node) as at_stage,
        each_family.chosen_for(request.node),
    ):
        yield at_stage


@pytest.fixture
def worker(cluster: Cluster) -> Node:
    """The first worker, or the control plane of a cluster that has none."""
    return cluster.worker


@pytest.fixture
def control_plane(cluster: Cluster) -> Node:
    return cluster.control_plane


@pytest.fixture
def together(cluster: Cluster, _bootgate: Run) -> Together:
    """Does one thing once for all the tests of a wave."""
    return Together(_bootgate.execution.advance)


def _real_stderr(config: pytest.Config) -> TextIO:
    capture = config.pluginmanager.getplugin("capturemanager")
    with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
        return os.fdopen(os.dup(2), "w", errors="backslashreplace")
