from types import SimpleNamespace

import pytest

from bootgate.core import converge, events
from bootgate.core.errors import UsageError
from bootgate.machines.base import MachineDown
from bootgate.runner import throttle, waves

HEAD = """
import threading
from bootgate.core import scope
from bootgate.core.converge import Condition, Seen, converge
pytestmark = pytest.mark.overlap
"""


@pytest.fixture
def start(collect, monkeypatch):
    """Starts a file's tests as one wave. To them, `cluster.log` is a list to write in."""
    started = []
    # Whatever the load of the machine that runs these.
    monkeypatch.setattr(throttle.Throttle, "_limit", lambda _: throttle.MOST)

    def wave_of(source):
        wave, log = waves.Wave(collect(HEAD + source)), []
        assert all(map(waves.can_overlap, wave.members))
        cluster = SimpleNamespace(worker="w", control_plane="c", log=log, reachable=[])
        wave.start(cluster, log.append, lambda item, _: log.append(f"{item.name} failed"))
        started.append(wave)
        return wave, log

    yield wave_of
    for wave in started:
        wave.end()


def outcomes(wave):
    def outcome(item):
        try:
            wave.result(item)
        except BaseException as error:
            return type(error)
        return None

    return [outcome(item) for item in wave.members]


def test_members_run_at_once_and_each_has_its_own_result(start):
    wave, _ = start("""
all_here = threading.Barrier(4, timeout=30)
@pytest.mark.parametrize("end", [lambda: 0, lambda: 1 / 0, pytest.fail, pytest.skip])
def test_it(worker, control_plane, end):
    all_here.wait()
    assert (worker, control_plane) == ("w", "c")
    end()
""")
    assert outcomes(wave) == [None, ZeroDivisionError, pytest.fail.Exception, pytest.skip.Exception]


def test_a_failure_is_told_before_anything_is_undone(start):
    wave, log = start("""
def test_it(cluster):
    scope.defer(lambda: cluster.log.append("undone"))
    assert False
""")
    assert (outcomes(wave), log) == ([AssertionError], ["test_it failed", "undone"])


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("return Condition('forgotten', None)", TypeError),
        ("scope.defer(lambda: 1 / 0)", ZeroDivisionError),
    ],
)
def test_a_returned_condition_or_a_failed_undo_is_no_pass(start, body, error):
    assert outcomes(start(f"def test_it(cluster): {body}")[0]) == [error]


def test_an_action_is_done_once_for_more_members_than_may_start_at_once(start):
    count = throttle.MOST + 1
    wave, log = start(f"""
def fault(cluster):
    cluster.log.append("fault")
    scope.defer(lambda: cluster.log.append("undone"))
    return 7
@pytest.mark.parametrize("number", range({count}))
def test_it(cluster, together, number):
    cluster.log.append("ready")
    assert together(lambda: fault(cluster)) == 7
    together.advance("networked")
""")
    assert outcomes(wave) == [None] * count
    assert log == [*["ready"] * count, "fault", "networked"]
    wave.end()
    assert log[-1] == "undone"


def test_members_that_fail_or_only_wait_hold_up_no_action(start):
    wave, log = start("""
def test_waits(together): together.wait()
def test_fails(together): assert False
def test_acts(cluster, together): together(lambda: cluster.log.append("fault"))
def test_acts_alike(cluster, together): together(lambda: cluster.log.append("fault"))
""")
    assert outcomes(wave) == [None, AssertionError, None, None]
    assert log.count("fault") == 1


def test_a_failed_action_fails_every_member(start):
    wave, _ = start("""
@pytest.mark.parametrize("number", range(2))
def test_it(together, number): together(lambda: 1 / 0)
""")
    assert outcomes(wave) == [ZeroDivisionError] * 2


def test_no_member_passes_without_its_own_fault(start):
    wave, _ = start("""
@pytest.mark.parametrize("unit", ["kubelet", "containerd"])
def test_it(cluster, together, unit): together(lambda: cluster.log.append(unit))
""")
    assert outcomes(wave) == [UsageError] * 2


@pytest.mark.parametrize(
    ("one", "other", "action"),
    [
        ('["worker"]', '["cp"]', "lambda: log(own)"),
        ("{'a': (1,)}", "{'a': (2,)}", "lambda: log(own)"),
        ("None", "b'x'", "lambda: log(own)"),
        ("1", "True", "lambda: log(own)"),
        ("object()", "object()", "lambda: log(own)"),
        ("[1]", "[2]", "lambda *, own=own: log(own)"),
        ("[1]", "[2]", "functools.partial(log, own)"),
        ("[1]", "[2]", "own.clear"),
        ("lambda: 1 + n", "lambda: 1 - n", "own"),
        ("lambda: 1", "lambda: 2", "lambda: own()"),
        ("'a'", "'b'", "list, name=own"),
    ],
)
def test_actions_that_differ_in_anything_are_not_taken_for_one(start, one, other, action):
    wave, log = start(f"""
import functools
n = 1
@pytest.mark.parametrize("own", [{one}, {other}])
def test_it(cluster, together, own):
    log = cluster.log.append
    together({action})
""")
    assert outcomes(wave) == [UsageError] * 2
    assert all(str(each).endswith("failed") for each in log)


@pytest.mark.parametrize("other", ["lambda: log(own)", "lambda: log([*own]), name='fault'"])
def test_equal_values_or_one_name_make_one_action(start, other):
    wave, log = start(f"""
def test_one(cluster, together):
    log, own = cluster.log.append, ["worker"]
    together(lambda: log(own){other.partition(")")[2]})
def test_other(cluster, together):
    log, own = cluster.log.append, ["worker"]
    together({other})
""")
    assert (outcomes(wave), log) == ([None, None], [["worker"]])


@pytest.mark.parametrize("action", ["lambda: str(own)", "own.__str__"])
@pytest.mark.parametrize("own", ["Unit(name, 'node', None)", "RuntimePod(None, name, 'default')"])
def test_the_same_fault_on_another_unit_or_pod_is_another_action(start, own, action):
    wave, _ = start(f"""
from bootgate.node.runtime import RuntimePod
from bootgate.node.units import Unit
@pytest.mark.parametrize("name", ["one", "two"])
def test_it(cluster, together, name):
    own = {own}
    together({action})
""")
    assert outcomes(wave) == [UsageError] * 2


def test_the_end_of_a_wave_cancels_its_waits(start):
    wave, log = start("""
def test_waits(cluster): converge(Condition("never", lambda: Seen(False, "")), timeout=600)
def test_meets(together): together.wait()
""")
    wave.end()
    assert outcomes(wave)[0] is converge.Cancelled
    assert log == []


@pytest.mark.parametrize(
    "source",
    [
        "def test_it(worker, tmp_path): pass",
        "def test_it(worker, request): pass",
        "@pytest.mark.skipif(True, reason='')\ndef test_it(worker): pass",
        "@pytest.fixture(autouse=True)\ndef mine(): pass\ndef test_it(worker): pass",
        "@pytest.fixture(params=[1])\ndef mine(): pass\ndef test_it(worker, mine): pass",
        "@pytest.fixture\ndef worker(cluster): pass\ndef test_it(worker): pass",
    ],
)
def test_a_test_with_more_than_a_wave_can_supply_runs_alone(collect, source):
    assert not waves.can_overlap(*collect(HEAD + source))


def test_the_timeline_says_once_what_a_wave_waited_for(start):
    wave, _ = start("""
done = threading.Event()
def test_early(cluster):
    converge(Condition("it is early", lambda: Seen(True, "")))
    done.set()
def test_late(cluster):
    done.wait(30)
    converge(Condition("it is late", lambda: Seen(True, "")))
""")
    assert outcomes(wave) == [None, None]
    before = len(events.logged())

    wave.end()
    wave.end()

    (step,) = events.logged()[before:]
    assert (step.kind, step.name) == ("step", "2 test(s): networked")
    assert "test_late ended last" in step.detail
    assert step.detail.endswith("waiting until it is late")


@pytest.mark.parametrize(
    ("runnable", "shares_kernel", "most"),
    [(3, False, 32), (9, False, 4), (40, False, 2), (None, False, 12), (40, True, 32)],
)
def test_the_longest_queue_counts_on_whichever_machine(monkeypatch, runnable, shares_kernel, most):
    def read(_):
        if runnable is None:
            raise MachineDown("it is rebooting")
        return f"cpu  9 0\ncpu0 5 0\ncpu1 4 0\nctxt 7\nprocs_running {runnable}\n".encode()

    monkeypatch.setattr(throttle.host_load, "queue", lambda: 1)
    machine, shell = SimpleNamespace(shares_kernel=shares_kernel), SimpleNamespace(read=read)
    cluster = SimpleNamespace(reachable=[SimpleNamespace(machine=machine, shell=shell)])
    paced = throttle.Throttle(cluster)

    assert [paced._limit() for _ in range(40)][-1] == most
