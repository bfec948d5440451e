import re
from datetime import date
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bootgate.changes.bisect.symptom import Symptom
from bootgate.core.errors import HostError, UsageError
from bootgate.gate import compare, output, runs, timing, waivers
from bootgate.gate.compare import Side
from bootgate.report import files
from bootgate.report.behaviour import Area
from bootgate.report.finding import Finding
from bootgate.report.model import WHOLE_RUN, HostFacts, Image, NotCovered, Setting, TestResult
from bootgate.runner import child

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
DAY = date(2027, 1, 31)


def report(outcomes=None, **fields):
    outcomes = {"ok": "passed"} | (outcomes or {})
    tests = [TestResult(id=name, outcome=outcome, seconds=1) for name, outcome in outcomes.items()]
    usual = {
        "verdict": "fail" if {"failed", "error"} & set(outcomes.values()) else "pass",
        "booted": True,
        "tests": tests,
        "behaviour": {"worker": {"pod": Area(values={"seccomp": "none"})}},
        "setting": Setting(profile="kind-flannel", kubernetes="1.30.3"),
    }
    return files.not_run("why").model_copy(update=usual | fields)


def decide(candidate, baseline=None, allowed=()):
    return compare.decide(Side(candidate), baseline and Side(baseline), allowed, DAY)


def found(gate):
    return [(each.kind, each.name) for each in gate.regressions]


def waiver(name, **keys):
    return waivers.Waiver(**{"name": name, "reason": "known", "expires": DAY} | keys)


def test_everything_but_a_fix_blocks():
    baseline = report({"new": "passed", "both": "failed", "fixed": "failed", "gone": "passed"})
    candidate = report({"new": "failed", "both": "error", "fixed": "passed", "retried": "passed"})
    candidate.tests[-1].attempts = 2
    candidate.not_covered = [NotCovered(what="gone", why="needs 1.31")]
    gate = decide(candidate, baseline)
    assert (gate.verdict, gate.fixed) == ("fail", ["fixed"])
    assert [(each.kind, each.name, each.detail.rstrip(": ")) for each in gate.regressions] == [
        ("test", "new", "newly fails"),
        ("test", "both", "fails on both"),
        ("flaky", "retried", "passed only on attempt 2"),
        ("coverage", "gone", "no longer ran: needs 1.31"),
    ]


@pytest.mark.parametrize(
    ("candidate", "baseline"),
    [
        (report(verdict="error"), None),
        (report(), report(verdict="error")),
        (report(), report(verdict="fail", booted=False)),
        (report(), report({"ok": "error"})),
    ],
)
def test_broken_host_or_baseline_is_no_verdict(candidate, baseline):
    assert decide(candidate, baseline).verdict == "error"


@pytest.mark.parametrize(
    "candidate",
    [
        report(verdict="fail", booted=False),
        report(verdict="fail"),
        report({"ok": "failed"}),
    ],
)
def test_no_waiver_ships_a_candidate_that_proved_nothing(candidate):
    assert found(decide(candidate, allowed=[waiver("*")])) == [("test", WHOLE_RUN)]


@pytest.mark.parametrize(
    ("allowed", "verdict"),
    [
        (waiver("a.py::t[udp]"), "pass"),
        (waiver("A.py::*", kind="test", profile="kind-*", kubernetes="v1.30"), "pass"),
        (waiver("a.py::t[tcp]"), "fail"),
        (waiver("*", expires="2027-01-30"), "fail"),
        (waiver("*", kind="flaky"), "fail"),
        (waiver("*", profile="kind-calico"), "fail"),
        (waiver("*", kubernetes="1.3"), "fail"),
    ],
)
def test_waiver_covers_only_what_it_names(allowed, verdict):
    assert decide(report({"a.py::t[udp]": "failed"}), allowed=[allowed]).verdict == verdict


@pytest.mark.parametrize("top", ["Waivers:\n", "# a bare list\n"])
def test_waiver_file_is_read_or_refused_by_line(tmp_path, top):
    file = tmp_path / "waivers.yaml"
    file.write_text(top + "- name: a\n  reason: b\n  expires: 2027/1/31\n", encoding="utf-16")
    assert waivers.load(file)[0].expires == DAY
    for entry, message in [
        ("reason: b", ":2: expires: this key is required"),
        ("reason: b\n  expires: 01/02/2027", ":4: expires: '01/02/2027' is not a date"),
        ("reason: ' '\n  expires: 2027-01-31", ":3: reason: "),
    ]:
        file.write_text(f"{top}- name: a\n  {entry}\n")
        with pytest.raises(UsageError, match=re.escape(message)):
            waivers.load(file)


outcomes = st.dictionaries(
    st.sampled_from("abcd"), st.sampled_from(["passed", "failed", "error", "skipped"])
)


@seeded
@given(outcomes, outcomes, st.sets(st.sampled_from("abcd")))
def test_gate_passes_exactly_when_nothing_unwaived_failed_or_went_missing(old, new, waived):
    gate = decide(report(new), report(old), [waiver(name) for name in waived])
    failed = {name for name, outcome in new.items() if outcome in ("failed", "error")}
    lost = {name for name in old if old[name] != "skipped" and name not in new}
    blocking = (failed | lost) - waived
    assert {each.name for each in gate.regressions} == blocking
    assert gate.verdict == (
        "fail" if blocking else "error" if "skipped" in new.values() else "pass"
    )


@pytest.mark.parametrize(
    ("candidate", "allowed"),
    [
        (report(), []),
        (report({"a": "failed"}), []),
        (report({"a": "failed"}), [waiver("a")]),
        (report(verdict="error"), []),
    ],
)
def test_gates_junit_is_red_exactly_when_it_does_not_pass(tmp_path, candidate, allowed):
    gate = decide(candidate, report(), allowed)
    output.write(gate, candidate, tmp_path)
    totals = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert (totals.get("failures") == totals.get("errors") == "0") == (gate.verdict == "pass")


@pytest.mark.parametrize(
    ("baseline", "candidate", "status"),
    [
        ([28], [33], "ok"),
        ([28], [45], "unconfirmed"),
        ([28], [119], "slower"),
        ([28], [45] * 5, "slower"),
        ([28], [45, 50, 70, 90, 95], "unconfirmed"),
        ([28, 29, 27, 30, 28], [40] * 5, "slower"),
        ([28, 29, 200, 30, 28], [119] * 5, "slower"),
        ([28, 29, 27, 30, 28], [119, 119, 119, 119, 31], "ok"),
        ([1, 15, 1, 15, 1], [15] * 5, "ok"),
        # 1.21.2 and 1.21.0, measured on a very busy host.
        ([98, 77, 127, 134], [147, 189, 177, 168], "unconfirmed"),
        ([98, 77, 127, 134, 100], [147, 189, 177, 168, 170], "slower"),
        ([28, 28, 28, 28, 28], [29] * 5, "ok"),
    ],
)
def test_timing_blocks_only_beyond_the_noise(baseline, candidate, status):
    assert timing.judge("bootstrap", baseline, candidate).status == status


@seeded
@given(st.lists(st.floats(0, 1000), min_size=1, max_size=5), st.randoms(use_true_random=False))
def test_the_same_times_in_any_order_never_block(times, random):
    assert timing.judge("t", times, random.sample(times, len(times))).status == "ok"


def test_timings_of_different_hosts_are_not_compared():
    gate = decide(
        report(timings={"bootstrap": 500}, host=HostFacts(cores=2)),
        report(timings={"bootstrap": 20}, host=HostFacts(cores=16)),
    )
    assert gate.verdict == "pass"
    assert "Timings cannot be compared: the runs differ in cores (16 against 2)." in gate.notes


def test_change_that_the_finding_points_at_comes_first():
    config = "/etc/containerd/config.toml"
    old = {"/etc/a.conf": "1", config: "version = 2\n", "/opt/cni/bin/bridge": "sha256:1"}
    new = {"/etc/a.conf": "2", config: 'version = 2\ndisabled_plugins = ["cri"]\n'}

    def first(finding):
        candidate = report(inventory=new, findings=[finding])
        listed = decide(candidate, report(inventory=old)).changes
        assert [change.suspect for change in listed] == [True, False, False]
        return listed[0]

    runtime = first(Finding(id="cri-disabled", summary="", fix="empty disabled_plugins"))
    assert (runtime.what, runtime.lines) == (config, ['+disabled_plugins = ["cri"]'])
    plugin = first(Finding(id="cni-plugin-missing", summary='failed to find plugin "bridge"'))
    assert (plugin.what, plugin.summary) == ("/opt/cni/bin/bridge", "removed")


@pytest.fixture
def play(monkeypatch, tmp_path):
    """Gate two images whose runs give these reports in turn; returns the gate and the runs made."""

    def gate(candidate, baseline, allowed=()):
        left, made = {"candidate": iter(candidate), "baseline": iter(baseline)}, []

        def run(arguments, _out):
            made.append(" ".join(arguments))
            return next(left[arguments[0]])

        monkeypatch.setattr(child, "run", run)
        sides = [runs.Source(role, tmp_path / role, arguments=[role]) for role in left]
        return runs.decide(*sides, allowed)[0], made

    return gate


def boots(*seconds):
    return [report(timings={"bootstrap": each}) for each in seconds]


def test_suspect_timing_is_repeated_in_turns_before_it_blocks(play):
    gate, made = play(boots(119, 120, 118, 125, 119), boots(28, 30, 27, 29, 28))
    assert found(gate) == [("timing", "bootstrap")]
    assert gate.timings[0].noise == 2
    flags = f"--brief --measure -- -k {runs.BOOT_TEST}"
    assert made[2:] == [f"{role} {flags}" for role in ("candidate", "baseline")] * 4


def test_pass_that_noise_may_have_caused_says_so(play):
    gate, _ = play(boots(147, 189, 177, 168), boots(98, 77, 127, 160))
    assert gate.verdict == "pass"
    assert gate.notes[0].startswith("bootstrap varies too much here")


def test_one_slow_run_is_cleared_by_one_repeat(play):
    gate, made = play(boots(119, 29), boots(28, 28))
    assert (gate.verdict, len(made)) == ("pass", 4)


def test_lighter_repeat_is_not_cleared_by_the_baselines_loaded_run(play):
    gate, _ = play(boots(90, 45, 45, 45, 45), boots(50, 25, 25, 25, 25))
    assert found(gate) == [("timing", "bootstrap")]


@pytest.mark.parametrize(
    ("seconds", "again", "slower"), [(40, [], False), (119, [119], True), (119, [45], False)]
)
def test_blocked_candidate_is_repeated_once_for_a_far_worse_time(play, seconds, again, slower):
    broken = report({"a": "failed"}, timings={"bootstrap": seconds})
    gate, made = play([broken, broken, *boots(*again)], boots(28))
    assert (gate.verdict, len(made)) == ("fail", 3 + len(again))
    assert (("timing", "bootstrap") in found(gate)) == slower


def test_failure_on_both_sides_hides_no_timing(play):
    new, old = ([report({"a": "failed"}, timings={"bootstrap": each})] for each in (40, 28))
    gate, _ = play(new + boots(*[40] * 4), old + boots(*[28] * 4))
    assert found(gate) == [("test", "a"), ("timing", "bootstrap")]


def test_slow_recovery_repeats_only_its_test(play):
    slow = report(timings={"recovery: x": 60}, timed_by={"recovery: x": "a.py::test_x[a b]"})
    quick = report(timings={"recovery: x": 5})
    assert play([slow, quick], [quick, quick])[1][-2] == "candidate --brief --measure -- -k test_x"


@pytest.mark.parametrize(
    ("test", "keyword"),
    [
        ("mine.py::TestDns::test_x[udp]", "test_x[udp]"),
        ("mine.py::test_x[fd00::1]", "test_x[fd00::1]"),
        ("mine.py::test_x[a b::c]", "test_x"),
    ],
)
def test_retry_and_bisect_name_a_test_as_pytest_can_find_it(play, test, keyword):
    broken = report({test: "failed"})
    retry = play([broken, broken], [report({test: "passed"})])[1][-1]
    assert retry.partition(" -k ")[2] == Symptom(kind="test", name=test).test == keyword


@pytest.mark.parametrize(
    ("repeat", "verdict"),
    [
        (report(verdict="error"), "error"),
        (report({"ok": "failed"}, timings={"bootstrap": 28}), "fail"),
    ],
)
def test_repeat_that_goes_wrong_is_never_a_pass(play, repeat, verdict):
    assert play([*boots(119), repeat], boots(28, 28))[0].verdict == verdict


@pytest.mark.parametrize(("second", "kind"), [("passed", "flaky"), ("failed", "test")])
def test_retry_tells_flaky_from_broken_and_both_block(play, second, kind):
    gate, _ = play([report({"a": "failed"}), report({"a": second})], [report({"a": "passed"})])
    assert (gate.verdict, found(gate)) == ("fail", [(kind, "a")])


@pytest.mark.parametrize(
    ("symptom", "waived", "runs"), [(False, [], 2), (True, [], 3), (False, ["flaky"], 3)]
)
def test_a_failure_whose_cause_is_known_costs_no_retry(play, symptom, waived, runs):
    broken = report({"a": "failed"})
    broken.findings = [Finding(id="unit-failed", summary="it has", symptom=symptom)]
    allowed = [waiver("a", kind=kind, expires="2999-01-01") for kind in waived]
    gate, made = play([broken, broken], [report({"a": "passed"})], allowed)
    assert (gate.verdict, len(made)) == ("fail", runs)


def test_a_waived_failure_costs_no_retry(play):
    gate, made = play(
        [report({"a": "failed"})], [report({"a": "passed"})], [waiver("a", expires="2999-01-01")]
    )
    assert (gate.verdict, made) == ("pass", ["baseline", "candidate"])


def test_candidate_is_not_booted_when_the_baseline_does_not(play):
    gate, made = play([], [report(verdict="fail", booted=False)])
    assert (gate.verdict, made) == ("error", ["baseline"])


BRIDGE = "/opt/cni/bin/bridge"
LENT = [f"the reference CNI plugin {BRIDGE}"]


@pytest.mark.parametrize(
    ("baseline", "lost"),
    [
        (report(inventory={BRIDGE: "sha256:1"}), True),
        (report(timings={"networked": 9}), True),
        (report(timings={"networked": 9}, added=LENT), False),
        (report(timings={"networked": 9}, setting=Setting(cni="calico")), False),
        (report(), False),
    ],
)
def test_plugin_that_only_the_candidate_had_to_be_given_blocks(baseline, lost):
    assert found(decide(report(added=LENT), baseline)) == [("coverage", BRIDGE)] * lost


@pytest.mark.parametrize("later", ["retry", "repeats"])
def test_node_check_that_fails_only_on_a_later_boot_blocks(later):
    again = report({"node-checks::units": "failed"})
    side = Side(report(), **{later: again if later == "retry" else [again]})
    assert found(compare.decide(side, None, (), DAY)) == [("flaky", "node-checks::units")]


@pytest.mark.parametrize(
    ("old", "new", "compared"),
    [
        ("qemu 10.0 (KVM)", "qemu 10.0 (emulated)", False),
        ("qemu 10.0 (KVM)", "qemu 10.1 (KVM)", True),
        ("docker 26.1", "docker 27.0", True),
    ],
)
def test_emulation_matters_to_timings_and_the_engines_version_does_not(old, new, compared):
    sides = (report(host=HostFacts(engine=each)) for each in (old, new))
    assert bool(timing.obstacles(*sides)) != compared


@pytest.mark.parametrize("first", [*boots(119), report({"a": "failed"})])
def test_later_run_of_another_image_is_no_verdict(play, first):
    moved = report(timings={"bootstrap": 28}, image=Image(ref="node:new", digest="sha256:2"))
    with pytest.raises(HostError, match="node:new changed"):
        play([first, moved], boots(28, 28))
