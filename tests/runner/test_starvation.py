"""What fails on a saturated host is no evidence, and what fails on a quiet one is."""

import contextlib
import dataclasses
import itertools
import threading
import time
from unittest.mock import MagicMock

import pytest

from bootgate.cluster import standing
from bootgate.cluster.host_load import Sample, Use, reading
from bootgate.core import converge as waits
from bootgate.core import starvation
from bootgate.core.converge import (
    Condition,
    NotConverged,
    Overdue,
    Seen,
    Starved,
    always,
    converge,
    expect,
    insist,
)
from bootgate.core.errors import Explained, HostError
from bootgate.core.failure import Failure
from bootgate.core.process import CommandTimeout
from bootgate.core.starvation import Period, Reading
from bootgate.gate import timing
from bootgate.kube.errors import ApiError
from bootgate.report import files
from bootgate.runner import merge, verdict
from bootgate.runner.cluster_manager import ClusterManager
from bootgate.runner.doubts import Doubts
from bootgate.runner.execution import Execution
from bootgate.runner.pace import Pace
from bootgate.runner.plan import Plan
from bootgate.runner.results import Results
from bootgate.runner.settings import RunSettings

NEVER = Condition("it is so", lambda: Seen(False, "it is not"))
SILENT = ApiError(0, "the API server did not answer")


@pytest.fixture(autouse=True)
def saturate(monkeypatch):
    """Notes that the host was saturated between two times, which count from the test's start."""
    monkeypatch.setattr(starvation, "_readings", [])
    monkeypatch.setattr(starvation, "_spells", [])
    monkeypatch.setattr(starvation, "_foreign_spells", [])
    monkeypatch.setattr(starvation, "_LATEST_READING", 0)
    now = time.time()

    def between(start, end, by_jobs=False):
        starvation.note(Reading(now + start, now + end, 0.9, True, by_jobs))

    between.period = lambda start, end: Period(now + start, now + end)
    return between


def test_a_deadline_counts_on_a_quiet_host_and_not_on_one_that_stays_saturated(saturate):
    with pytest.raises(Overdue):
        converge(NEVER, timeout=0.1)
    saturate(-100, 1000)
    with pytest.raises(Starved, match="timed out") as raised:
        converge(NEVER, timeout=0.1)
    assert raised.value.exit_code == 3


@pytest.fixture
def burst_ends(saturate, monkeypatch):
    """A burst that is under way, and ends with the condition's third look."""
    saturate(-1, 1000)

    def condition(then):
        looks = []

        def look():
            looks.append(1)
            if len(looks) == 3:
                starvation._spells[-1].end = starvation._foreign_spells[-1].end = time.time()
            return Seen(then and len(looks) >= 3, "")

        return Condition("it is so", look)

    return condition


@pytest.mark.parametrize(("then", "ending"), [(True, Starved), (False, Overdue)])
def test_a_wait_outlasts_a_burst_and_what_comes_late_is_no_pass(burst_ends, then, ending):
    with pytest.raises(NotConverged) as raised:
        converge(burst_ends(then), timeout=0.01)
    assert raised.type is ending


@pytest.mark.parametrize(("then", "ending"), [(True, Starved), (False, Overdue)])
def test_what_broke_in_a_burst_counts_if_it_stays_broken(burst_ends, then, ending):
    with pytest.raises(NotConverged) as raised:
        expect(burst_ends(then))
    assert raised.type is ending


def unanswered_once(then):
    """Its first look runs into a timeout. Gives it, and the list of its looks."""
    looks = []

    def look():
        looks.append(1)
        if len(looks) == 1:
            time.sleep(2)
            raise SILENT
        return Seen(then, "")

    return Condition("it is so", look), looks


def test_a_look_that_a_burst_left_unanswered_only_interrupts_a_hold(saturate):
    saturate(-1, 1)
    condition, looks = unanswered_once(then=True)
    expect(condition, hold=1)
    assert len(looks) > 3


@pytest.mark.parametrize(("busy", "then"), [(False, True), (True, False)])
def test_an_unanswered_look_fails_on_a_quiet_host_and_if_it_does_not_mend(saturate, busy, then):
    if busy:
        saturate(-10, -1)
    with pytest.raises(NotConverged) as raised:
        expect(unanswered_once(then)[0], hold=1)
    assert raised.type is not Starved


@pytest.fixture
def looks(saturate, monkeypatch):
    """A condition that gives these answers and then is true, by a clock that only its looks move.

    A look takes a second. One with no answer, which is None, takes five, which are a burst.
    """
    began = time.time()
    clock = MagicMock(seconds=0)
    clock.monotonic = lambda: clock.seconds
    clock.time = lambda: began + clock.seconds
    monkeypatch.setattr(waits, "time", clock)
    monkeypatch.setattr(starvation, "time", clock)
    monkeypatch.setattr(waits, "POLL_SECONDS", 0)

    def condition(*answers):
        left = iter(answers)

        def look():
            answer = next(left, True)
            clock.seconds += 5 if answer is None else 1
            if answer is None:
                saturate(clock.seconds - 5, clock.seconds)
                raise SILENT
            return Seen(answer, "")

        return Condition("it is so", look)

    return condition


@pytest.mark.parametrize(("hold", "before", "after"), [(8, 7, 8), (65, 60, 20), (65, 10, 55)])
def test_what_breaks_again_after_an_unanswered_look_is_seen(looks, hold, before, after):
    seen = [*[True] * before, None, *[True] * after]
    with pytest.raises(NotConverged):
        expect(looks(*seen, False), hold=hold)
    expect(looks(*seen, True, True, False), hold=hold)


def test_a_no_that_follows_an_unanswered_look_is_not_passed_over(looks):
    expect(looks(True, None, None), hold=8)
    with pytest.raises(Starved):
        expect(looks(True, None, False), hold=8)


def test_a_long_hold_ends_between_bursts_and_one_that_cannot_blames_nobody(looks):
    expect(looks(*[*[True] * 25, None] * 20), hold=65)
    with pytest.raises(Starved):
        expect(looks(*[*[True] * 5, None] * 100), hold=8)


def test_a_hold_sits_out_a_spell_that_is_longer_than_a_burst(saturate):
    saturate(-100, 1000)
    condition, looks = unanswered_once(then=True)
    expect(condition, hold=1)
    assert len(looks) > 3


@pytest.mark.parametrize(
    ("by_jobs", "wait"),
    [
        pytest.param(True, lambda c: expect(c, hold=1), id="beside the run's own jobs"),
        pytest.param(False, lambda c: converge(always(c)), id="in a window that does not return"),
        pytest.param(
            False,
            lambda c: expect(dataclasses.replace(c, about=Failure("denial")), hold=1),
            id="when a stranger got through",
        ),
    ],
)
def test_a_slow_look_that_fails_is_not_passed_over(saturate, by_jobs, wait):
    saturate(-1, 1000, by_jobs)
    with pytest.raises(NotConverged):
        wait(unanswered_once(then=True)[0])


@pytest.mark.parametrize("busy", [False, True])
def test_an_unanswered_request_is_made_again_only_on_a_saturated_host(saturate, busy):
    if busy:
        saturate(-1, 1000)
    with contextlib.nullcontext() if busy else pytest.raises(ApiError):
        assert insist(unanswered_once(then=True)[0].look).ok


def test_a_request_never_takes_a_wait_past_its_deadline(saturate):
    saturate(-100, 1000)
    look = unanswered_once(then=True)[0].look
    with pytest.raises(Starved):
        converge(Condition("it is so", lambda: insist(look)), timeout=0.1)


def rulings(error, period, **facts):
    doubts, given = Doubts(), []
    while not given or given[-1] == "again":
        given.append(doubts.weigh("test", error, period, **facts))
    return len(given), given[-1]


@pytest.mark.parametrize(
    ("error", "start", "end", "attempts", "ruling"),
    [
        # Wholly before or well after the burst.
        (SILENT, -200, -110, 1, "sure"),
        (SILENT, -30, -10, 1, "sure"),
        # Soon after it, when the cluster may still have been unwell.
        (SILENT, -60, -50, 2, "sure"),
        # Inside it.
        (SILENT, -120, -80, 5, "undecided"),
        (CommandTimeout(), -120, -80, 5, "undecided"),
        (AssertionError(), -95, -76, 5, "undecided"),
        (Starved(""), -30, -10, 5, "undecided"),
        (Explained(""), -90, -80, 1, "sure"),
        (NotConverged("", failure=Failure("one-copy")), -90, -80, 1, "sure"),
        (NotConverged("", failure=Failure("unit-runs")), -90, -80, 1, "sure"),
        (NotConverged("", failure=Failure("traffic")), -160, -80, 5, "undecided"),
        # A test that is longer than the quiet gaps.
        (SILENT, -120, -40, 2, "sure"),
        (Overdue(""), -160, -80, 2, "sure"),
        (AssertionError(), -160, -80, 3, "sure"),
        (NotConverged("", failure=Failure("pod-stays")), -160, -80, 3, "sure"),
    ],
)
def test_what_a_failure_proves_around_a_burst(saturate, error, start, end, attempts, ruling):
    saturate(-100, -75)
    assert rulings(error, saturate.period(start, end)) == (attempts, ruling)


def test_a_host_that_never_gets_quiet_decides_only_what_diagnosis_finds_twice(saturate):
    saturate(-1000, 1000)
    assert rulings(SILENT, saturate.period(-20, 0)) == (2, "undecided")
    late_unit = NotConverged("", failure=Failure("unit-runs"))
    assert rulings(late_unit, saturate.period(-20, 0)) == (2, "undecided")
    assert rulings(SILENT, saturate.period(-20, 0), has_cause=True) == (2, "sure")


@pytest.mark.parametrize(
    ("start", "end", "counted"),
    [(-95, -88, 0), (-80, -55, 0), (-110, -60, 21), (-80, 0, 41), (-60, -50, 10)],
)
def test_a_break_in_traffic_counts_as_far_as_load_does_not_explain_it(
    saturate, start, end, counted
):
    saturate(-100, -75)
    broken = saturate.period(start, end)
    assert standing.unexcused(broken, standing.by_load(broken)) == pytest.approx(counted, abs=2)


@pytest.mark.parametrize(("broken", "seconds"), [([], 62), ([(-95, -61)], 52), ([(-200, 0)], 0)])
def test_the_gaps_between_bursts_add_up_while_traffic_flows(saturate, broken, seconds):
    saturate(-100, -75)
    saturate(-40, -15)
    breaks = [saturate.period(*each) for each in broken]
    counted = standing.quiet_seconds(saturate.period(-120, 0), breaks)
    assert counted == pytest.approx(seconds, abs=2)


def test_a_doubtful_failure_is_no_verdict_and_hides_no_sure_one_of_any_job():
    assert verdict.decide([], [("load", "late")])[0] == "error"
    job = files.not_run("late").model_copy(update={"overloaded": True})
    problems = [*merge.problem(job), ("cluster", "x")]
    assert verdict.decide([], problems) == ("fail", "x (1 more failed)")


@pytest.mark.parametrize(
    ("own", "queue", "disk_wait", "own_bytes", "saturated"),
    [
        pytest.param(2, 16, 0, 0, True, id="32 loops"),
        pytest.param(19, 16, 0, 0, False, id="the image's daemon eats the processor"),
        pytest.param(2, 1.2, 0, 0, False, id="a loop for each core"),
        pytest.param(20, 1, 6, 1e6, True, id="another's synced write"),
        pytest.param(20, 1, 6, 590e6, False, id="the image's synced write"),
    ],
)
def test_the_clusters_own_load_never_saturates_the_host(
    own, queue, disk_wait, own_bytes, saturated
):
    before = Sample(0, 0, Use(0, 0), {"node": Use(0, 0)}, 0, 0)
    after = Sample(10, 20, Use(20, 600e6), {"node": Use(own, own_bytes)}, disk_wait, 0)
    assert reading(before, after, queue).saturated == saturated


@pytest.mark.parametrize(("job", "waits"), [(16, False), (2, True)])
def test_another_job_puts_a_failure_in_doubt_and_holds_up_nothing(job, waits):
    now, nothing = time.time(), {"node": Use(0, 0)}
    before = Sample(now - 10, 0, Use(0, 0), nothing, 0, 0, {"job": Use(50, 0)})
    after = Sample(now, 20, Use(20, 0), {"node": Use(2, 0)}, 0, 0, {"job": Use(50 + job, 0)})
    starvation.note(reading(before, after, 16))
    assert starvation.in_burst() == waits
    assert Doubts().weigh("test", SILENT, Period(now - 5, now)) == "again"


@pytest.mark.parametrize(
    ("baseline_lost", "seconds", "lost", "status"),
    [(0, 55, 24, "ok"), (0, 75, 24, "unconfirmed"), (12, 45, 18, "unconfirmed")],
)
def test_only_more_load_than_the_baseline_had_excuses_a_time(baseline_lost, seconds, lost, status):
    old, new = files.not_run(""), files.not_run("")
    old.timings, old.lost = {"boot": 30}, {"boot": baseline_lost}
    new.timings, new.lost = {"boot": seconds}, {"boot": lost}
    assert timing.judge("boot", [30], [timing.least(new, "boot", old)]).status == status


def test_a_job_is_alone_once_the_others_have_ended_their_tests(tmp_path):
    one, other, log = Pace(), Pace(), []
    one.folder = other.folder = tmp_path

    def repeat():
        with other.alone():
            log.append("alone")

    waiting = threading.Thread(target=repeat)
    with one.among_others():
        with other.among_others():
            log.append("together")
        waiting.start()
        waiting.join(1)
        log.append("ended")
    waiting.join()
    assert log == ["together", "ended", "alone"]


def execution(**real):
    return Execution(**{each.name: MagicMock() for each in dataclasses.fields(Execution)} | real)


@pytest.mark.parametrize(
    ("by_jobs", "turns"),
    [
        (False, ["beside: a b c", "beside: a b c", "alone: a", "beside: b c"]),
        (True, ["beside: a b c", "alone: a", "alone: a", "beside: b c"]),
    ],
)
def test_the_other_jobs_pause_only_for_the_tests_that_need_it(collect, saturate, by_jobs, turns):
    """`a` is doubted twice, and until it has passed the others of its wave do not begin."""
    saturate(-10, -5, by_jobs)
    source = "".join(f"@pytest.mark.overlap\ndef test_{name}(cluster): ...\n" for name in "abc")
    plan, log, results = Plan(), [], Results(print, str)
    plan.arrange(collect(source), broad_first=False, shuffle=None)
    run = execution(plan=plan, results=results)
    run.manager.failure = None
    run.share.pace.among_others = lambda: contextlib.nullcontext(log.append("beside:"))
    run.share.pace.alone = lambda: contextlib.nullcontext(log.append("alone:"))
    first, doubts = plan.tests[0], iter([True, True, False])
    for item in plan.tests:
        results.expect(item)

    for item, _ in run.turns(plan.tests):
        log[-1] += f" {item.name[-1]}"
        plan.wave_of[item].cluster = run.manager.cluster
        if item is first and next(doubts):
            run._doubt(item, "late")
        elif item is first or not results.is_pending(first):
            results.set(item, "passed")

    assert log == turns


@pytest.mark.parametrize(
    ("name", "stage", "goal", "ruling"),
    [
        ("dev", "standalone", "no-cni", "undecided"),
        ("dev", "no-cni", "networked", "again"),
        ("dev", "networked", "networked", "again"),
        (None, "standalone", "no-cni", "again"),
    ],
)
def test_a_named_cluster_that_load_left_half_formed_gives_no_verdict(
    saturate, collect, name, stage, goal, ruling
):
    manager = ClusterManager(RunSettings(name=name), Pace(), lambda: None)
    manager.cluster = MagicMock(stage=stage, record=MagicMock(goal=goal), was_rebooted=False)
    manager.failure = SILENT, goal
    run = execution(plan=Plan(), manager=manager)
    run.diagnosis.watcher.conclusion = None
    (item,) = collect("def test_a(cluster): ...")
    saturate(-100, 100)

    assert run._ruling(item, "bootstrap", SILENT, saturate.period(-10, 0)) == ruling


@pytest.mark.parametrize(
    ("given", "ruling"),
    [({"name": "dev"}, "undecided"), ({"canary": MagicMock()}, "undecided"), ({}, "again")],
)
def test_a_reboot_is_not_repeated_on_a_cluster_of_the_users(saturate, collect, given, ruling):
    manager = ClusterManager(RunSettings(**given), Pace(), lambda: None)
    manager.cluster = MagicMock(was_rebooted=True)
    run = execution(plan=Plan(), manager=manager)
    run.diagnosis.watcher.conclusion = None
    (item,) = collect("def test_a(cluster): ...")
    saturate(-100, 100)

    assert run._ruling(item, "test_a", SILENT, saturate.period(-10, 0)) == ruling


def doubted_once(collect, mark, *, is_given=False):
    """A run of `a` and `b`, and its turns. Load fails the first of `a`, and the others pass."""
    plan, results = Plan(), Results(print, str)
    source = "".join(f"@pytest.mark.{mark}\ndef test_{name}(cluster): ...\n" for name in "ab")
    plan.arrange(collect(source), broad_first=False, shuffle=None)
    run, clusters = execution(plan=plan, results=results), itertools.count(1)
    run.share.pace.among_others = run.share.pace.alone = contextlib.nullcontext
    run.manager.failure, run.manager.is_given = None, is_given
    run.manager.start_over = lambda: setattr(run.manager, "cluster", MagicMock(n=next(clusters)))
    run.manager.start_over()
    for item in plan.tests:
        results.expect(item)

    def turns():
        for number, (item, _) in enumerate(run.turns(plan.tests)):
            if number:
                passed = MagicMock(when="call", skipped=False, failed=False, duration=1)
                run.note(item, passed, None)
            else:
                run._doubt(item, "late")
            yield f"{item.name[-1]}{run.manager.cluster.n}"

    return run, turns()


@pytest.mark.parametrize(
    ("mark", "is_given", "expected"),
    [
        ("disruptive", False, "a1 a1 b1 a2"),
        ("disruptive", True, "a1 a1 b1"),
        ("smoke", False, "a1 a1 b1"),
    ],
)
def test_a_doubted_disruption_must_pass_on_the_old_cluster_and_a_new_one(
    collect, mark, is_given, expected
):
    run, turns = doubted_once(collect, mark, is_given=is_given)

    assert " ".join(turns) == expected
    assert [each.outcome for each in run.results.all()] == ["passed", "passed"]


def test_a_run_that_ends_before_the_new_cluster_leaves_the_disruption_undecided(collect):
    run, turns = doubted_once(collect, "disruptive")
    assert list(itertools.islice(turns, 3)) == ["a1", "a1", "b1"]

    run.finish()

    assert [each.outcome for each in run.results.all()] == ["skipped", "passed"]


def test_an_engine_that_is_gone_before_a_repeat_ends_the_run_as_the_hosts_fault(collect):
    plan, results = Plan(), Results(print, str)
    source = "def test_a(cluster): ...\ndef test_b(cluster): ..."
    plan.arrange(collect(source), broad_first=False, shuffle=None)
    run = execution(plan=plan, results=results)
    run.share.pace.among_others = run.share.pace.alone = contextlib.nullcontext
    run.manager.start_over.side_effect = HostError("the engine is gone")
    for item in plan.tests:
        results.expect(item)
    turns = run.turns(plan.tests)

    run._doubt(next(turns)[0], "bootstrap failed")

    assert list(turns) == []
    run.problems.add.assert_called_once_with("host", "the engine is gone")


@pytest.mark.parametrize("subtest", ["failed", "skipped"])
def test_a_test_does_not_pass_over_a_subtest_that_was_doubted_or_skipped(
    collect, saturate, subtest
):
    """pytest reports each subtest as a call, and then the test's own call as passed."""
    (item,) = collect("def test_a(cluster): ...")
    run = execution(plan=Plan(), results=Results(print, str))
    run.manager.failure = run.manager.cluster = run.diagnosis.watcher.conclusion = None
    run.results.expect(item)
    saturate(-100, 100)

    for outcome in ("passed", subtest, "passed"):
        report = pytest.TestReport(item.nodeid, item.location, {}, outcome, None, "call")
        run.note(item, report, SILENT if outcome == "failed" else None)

    assert [each.outcome for each in run.results.all()] == ["skipped"]
    assert run.results.is_pending(item) == (subtest == "failed")
