"""Decisions, `accept` and `promote`, on reports of real runs."""

import json
import shlex
import shutil
from datetime import date, timedelta
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from stored_reports import PASS, bootgate, image, variant, written

from bootgate.core import atomic
from bootgate.core.errors import HostError
from bootgate.gate import promoting, waivers, waivers_file
from bootgate.gate.model import Regression
from bootgate.report import files

GOOD = files.read(PASS)
TEST = GOOD.tests[0].id
KUBELET, SYSCTL = "/etc/default/kubelet", "/etc/sysctl.d/90-site.conf"
BASELINE, WAIVERS = Path("ci/baseline.json"), Path("ci/waivers.yaml")
MINE = "# Ask the platform team.\nwaivers:\n  # Until the next base image.\n"
MINE += f"  - name: {TEST}  # rare\n    reason: 'Known.'\n    expires: 2999-01-01\n"


@pytest.fixture(autouse=True)
def _in_a_repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path / "cache"))
    BASELINE.parent.mkdir()
    shutil.copy(PASS, BASELINE)
    WAIVERS.write_text(MINE)


def built(pods=None, ports=None, **fields):
    values, changed = {}, {}
    if pods:
        values |= {"kubelet.maxPods": str(pods), "node.allocatable.pods": str(pods)}
        changed[KUBELET] = f"KUBELET_EXTRA_ARGS=--max-pods={pods}\n"
    if ports:
        values["sysctl.net.ipv4.ip_local_port_range"] = ports
        changed[SYSCTL] = f"net.ipv4.ip_local_port_range = {ports}\n"
    return image("new.json", values, files=changed, **fields)


def gate(candidate):
    return bootgate("gate", "--candidate", candidate, "--baseline", BASELINE, "--waivers", WAIVERS)


def accept(*names):
    return bootgate("accept", "results", *names, "--reason", "Planned: see #12")


def promote(results="results", *more):
    return bootgate("promote", results, "--baseline", BASELINE, *more)


def decisions():
    return {each["name"]: [e["name"] for e in each["effects"]] for each in written()["decisions"]}


def test_two_months_of_a_teams_life(monkeypatch, capsys):
    def on_day(number):
        day = date.fromisoformat(GOOD.started[:10]) + timedelta(days=number)
        monkeypatch.setattr(waivers, "today", lambda: day)
        capsys.readouterr()
        return {"started": f"{day}T08:00:00+00:00"}

    assert gate(built(**on_day(3))) == 0
    assert "The baseline is 3 days old" in capsys.readouterr().out

    assert gate(built(pods=50, **on_day(10))) == 1
    assert promote() == 2
    (decision,) = written()["decisions"]
    assert bootgate(*shlex.split(decision["command"])[1:]) == 0
    assert gate(built(pods=50)) == 0

    # The release slips by more than a month, and somebody lowers the limit further meanwhile.
    assert gate(built(pods=40, **on_day(20))) == 1
    assert gate(built(pods=50, **on_day(45))) == 0
    assert promote() == 0
    assert WAIVERS.read_text() == MINE
    assert files.read(Path("results/replaced-baseline.json")) == GOOD

    assert gate(built(pods=50, failed=[TEST], **on_day(52))) == 0
    assert "The baseline is 7 days old" in capsys.readouterr().out

    assert gate(built(pods=40, ports="1024 65535", **on_day(60))) == 1
    assert accept(SYSCTL) == 0
    assert gate(built(pods=40, ports="1024 65535")) == 1
    assert list(decisions()) == [KUBELET]
    assert gate(built(pods=50, ports="1024 65535")) == 0
    assert promote() == 0
    assert WAIVERS.read_text() == MINE
    assert gate(built(pods=50)) == 1


def test_effects_stand_under_their_cause_with_values_and_the_command(capsys):
    assert gate(built(pods=50, ports="1024 65535")) == 1
    assert decisions() == {
        KUBELET: ["kubelet.maxPods", "node.allocatable.pods"],
        SYSCTL: ["sysctl.net.ipv4.ip_local_port_range"],
    }
    for shown in (capsys.readouterr().out, Path("results/summary.md").read_text()):
        assert "sysctl.net.ipv4.ip_local_port_range: 32768 60999 → 1024 65535" in shown
        assert f"bootgate accept results {SYSCTL} --waivers {WAIVERS} --reason" in shown


@pytest.mark.parametrize("causes", [1, 6, 30])
def test_any_number_of_changes_takes_one_screen_and_the_page_has_them_all(causes, capsys):
    names = [f"net.core.knob_{n}_of_many" for n in range(150)]
    texts = {f"/etc/sysctl.d/{n}.conf": " = 1\n".join(names[n::causes]) for n in range(causes)}
    failed = [test.id for test in GOOD.tests[1:]]
    values = {f"sysctl.{name}": "1" for name in names}
    warnings = [f"warning {letter}" for letter in "abcdefghij"]
    assert gate(image("new.json", values, files=texts, failed=failed, warnings=warnings)) == 1
    assert len(decisions()) == causes + 1
    assert len(capsys.readouterr().out.splitlines()) <= 45
    assert len(Path("results/summary.md").read_text().splitlines()) <= 45
    page = Path("results/report.html").read_text()
    assert all(name in page for name in (*names, *failed, *warnings))


def test_a_failure_is_waived_only_by_name_and_only_for_a_while():
    other = GOOD.tests[1].id
    assert gate(built(pods=50, failed=[other])) == 1
    assert accept() == 0
    assert gate("new.json") == 1
    assert accept() == 2
    assert accept(other) == 0
    assert waivers.load(WAIVERS)[-1].expires == waivers.today() + timedelta(days=30)
    assert gate("new.json") == 0


def broken_by_its_file():
    report = json.loads(Path(built(pods=50, failed=[GOOD.tests[1].id])).read_text())
    report["tests"][1]["message"] = "node.allocatable.pods is too low"
    Path("new.json").write_text(json.dumps(report))
    return "new.json"


@pytest.mark.parametrize("name", [KUBELET, "*"])
def test_accepting_a_cause_waives_none_of_the_tests_that_it_breaks(name, capsys):
    assert gate(broken_by_its_file()) == 1
    assert GOOD.tests[1].id in decisions()[KUBELET]
    assert (accept(""), accept(name), gate("new.json")) == (2, 0, 1)
    assert accept(name) == 2
    assert f"only by its own name: {GOOD.tests[1].id}" in capsys.readouterr().err
    assert bootgate(*shlex.split(written()["decisions"][0]["command"])[1:]) == 0
    assert gate("new.json") == 0


@pytest.mark.parametrize(
    ("name", "value", "waiver", "code"),
    [
        ("kubelet.rotateCertificates", None, "from: True, to: absent", 0),
        ("kubelet.rotateCertificates", None, "from: yes, to: no", 0),
        ("kubelet.rotateCertificates", None, "from: true, to: ''", 1),
        ("kubelet.readOnlyPort", "10255", "from: 0, to: 10255", 0),
        ("kubelet.featureGates.Some", "false", "from: absent, to: absent", 1),
        ("daemon.containerd.Delegate", "no", "from: true, to: false", 0),
        ("pod.rlimit.nofile.hard", "0", "from: 20000, to: ", 1),
        ("kubelet.maxPods", "5", "from: 110, to: '*'", 1),
        ("kubelet.maxPods", "5", "from: 5, to: 110", 1),
        ("kubelet.maxPods", "5", "from: 110, to: 5", 0),
    ],
)
def test_a_waivers_values_are_exact_in_any_spelling(name, value, waiver, code):
    WAIVERS.write_text(f"- {{name: {name[:-1]}*, reason: r, {waiver}}}")
    assert gate(image("new.json", {name: value})) == code
    assert all("it accepts only" in note for note in written()["notes"])


def test_a_value_with_a_secret_is_compared_and_not_shown():
    image(BASELINE, {"pod.env": "password=first-of-two"})
    assert gate(image("new.json", {"pod.env": "password=first-of-two"})) == 0
    assert (gate(image("new.json", {"pod.env": "password=last-of-two"})), accept()) == (1, 0)
    assert gate("new.json") == promote() == gate("new.json") == 0
    assert "of-two" not in Path("results/gate.json").read_text() + BASELINE.read_text()


def test_a_star_in_an_accepted_name_is_no_wildcard():
    assert (gate(image("new.json", {"firewall.-i eth*": "present"})), accept()) == (1, 0)
    assert gate("new.json") == 0
    assert gate(image("new.json", {"firewall.-i eth0 -j DROP": "present"})) == 1


def test_a_run_that_was_gated_in_its_own_folder_is_promoted_and_a_later_one_is_not(capsys):
    image("results/report.json")
    assert gate("results") == promote() == 0
    image("results/report.json", {"kubelet.maxPods": "5"})
    assert "both a gate and another run" in refused(capsys)


def unread():
    behaviour = json.loads(PASS.read_text())["behaviour"]
    behaviour["worker"]["pod"] = {"unread": "timed out"}
    return built(behaviour=behaviour)


def test_a_run_that_could_not_read_an_area_is_no_first_baseline(capsys):
    BASELINE.unlink()
    assert promote(unread()) == 2
    assert "could not read pod" in capsys.readouterr().err


def test_an_area_that_could_not_be_read_does_not_pass_by_being_accepted():
    assert (gate(unread()), accept(), gate("new.json")) == (1, 0, 3)


def test_a_gates_folder_is_not_taken_for_an_image(capsys):
    assert gate(built()) == 0
    assert bootgate("gate", "--candidate=new.json", "--baseline=results", "--out=next") == 2
    assert "results/report.json" in capsys.readouterr().err


def test_each_new_warning_is_shown_and_a_run_with_no_test_is_no_verdict():
    assert gate(built(warnings=["port 81 is taken", "port 82 is taken"])) == 0
    assert len(written()["warnings"]) == 2
    assert gate(built(tests=[], suite_tests=[])) == 3


def test_accepting_twice_adds_nothing_and_with_no_file_makes_one():
    assert bootgate("gate", "--candidate", built(pods=50), "--baseline", BASELINE) == 1
    assert accept() == accept() == accept("kubelet.*") == 0
    first, _ = yaml.safe_load(Path("waivers.yaml").read_text())["waivers"]
    assert first == {
        "name": "kubelet.maxPods",
        "kind": "behaviour",
        "from": "110",
        "to": "50",
        "reason": "Planned: see #12",
        "profile": "kind-flannel",
    }


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("results kubelet.maxPods kubelet.maxPod --reason r", "did you mean kubelet.maxPods?"),
        ("results --reason ' '", "--reason is empty"),
        ("results --reason r --expires 2020-01-01", "has passed"),
        ("results --reason r --expires soon", "not a date"),
        ("results --reason r --waivers ci/baseline.json", "unknown key"),
        ("results/candidate --reason r", "the --out of a gate"),
        ("results/candidate/report.json --reason r", "gate's result"),
    ],
)
def test_a_refused_accept_changes_no_file(words, said, capsys):
    assert gate(built(pods=50)) == 1
    assert bootgate("accept", *shlex.split(words)) == 2
    assert said in capsys.readouterr().err
    assert (WAIVERS.read_text(), BASELINE.read_text()) == (MINE, PASS.read_text())


@pytest.mark.parametrize(
    "fields", [{}, {"behaviour": {}}, {"booted": False, "verdict": "fail", "tests": []}]
)
def test_what_passed_was_not_judged_or_did_not_boot_cannot_be_accepted(fields):
    gate(built(**fields))
    assert accept("*") == accept() == 2
    assert WAIVERS.read_text() == MINE


OLD = "{name: a, reason: grün, expires: 2999-01-01}"
BLOCK = "name: a\n{0}reason: >\n{0}  grün\n{0}expires: 2999-01-01"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# none yet",
        "---\n# none yet\n",
        "waivers:\n",
        "waivers: ~  # none yet\n",
        "# none yet\nwaivers: []\n",
        "[]",
        "{}",
        '{"waivers": []}',
        f"waivers: [{OLD}]  # none yet\n",
        f"[\n  {OLD},  # none yet\n]\n",
        f"Waivers:\n- {OLD}\n\n# none yet\n",
        f"waivers:\n    -   {BLOCK.format(' ' * 8)}",
        f"---\n-\n  {BLOCK.format('  ')}\n...\n# none yet\n",
    ],
)
@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_file_in_any_style_keeps_its_entries_and_comments(text, encoding, end):
    WAIVERS.write_text(text, encoding=encoding, newline=end)
    before = waivers.load(WAIVERS)
    changes = [Regression(kind="behaviour", name=name, detail="", new="1") for name in "bc"]
    entries = [waivers.entry(each, "r", date.max) for each in changes]
    atomic.edit(WAIVERS, waivers_file.adding(WAIVERS, entries))
    *kept, first, second = waivers.load(WAIVERS)
    assert (tuple(kept), first.name, second.name) == (before, "b", "c")
    atomic.edit(WAIVERS, waivers_file.dropping(WAIVERS, [first, second]))
    assert waivers.load(WAIVERS) == before
    assert WAIVERS.read_text().count("# none yet") == text.count("# none yet")
    assert (b"\r\n" in WAIVERS.read_bytes()) == (end in text.replace("\n", end) and end != "\n")


words = st.text(st.characters(exclude_categories=["Cs", "Cc"]), max_size=8)
words |= st.sampled_from(["true", "No", "~", "010", "1.30", "*a", "a: b #c", " a\n b", "-", "'\""])


@settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=HealthCheck,
)
@given(words, st.none() | words, st.none() | words)
def test_any_name_and_value_is_accepted_as_it_is(name, old, new):
    change = Regression(kind="behaviour", name=f"ssh.{name}", detail="", old=old, new=new)
    WAIVERS.write_text(MINE)
    atomic.edit(WAIVERS, waivers_file.adding(WAIVERS, [waivers.entry(change, "r", None)]))
    accepted = waivers.load(WAIVERS)[-1]
    assert accepted.covers(change)
    assert not accepted.covers(change.model_copy(update={"new": f"{new}0"}))
    assert not accepted.covers(change.model_copy(update={"name": f"{change.name}0"}))


def test_a_linked_file_stays_linked_and_keeps_its_mode():
    WAIVERS.rename("common.yaml").chmod(0o640)
    WAIVERS.symlink_to("../common.yaml")
    assert (gate(built(pods=50)), accept()) == (1, 0)
    assert WAIVERS.is_symlink()
    assert WAIVERS.stat().st_mode & 0o777 == 0o640


def test_promote_drops_only_the_acceptances_that_are_used_up():
    assert (gate(built(pods=60)), accept()) == (1, 0)
    assert (gate(built(ports="1024 65535")), accept()) == (1, 0)
    assert (gate(built(pods=50)), accept()) == (1, 0)
    other = "  - {name: kubelet.maxPods, from: 110, to: 50, reason: r, profile: kind-calico}\n"
    WAIVERS.write_text(WAIVERS.read_text() + other)
    assert gate("new.json") == promote() == promote() == 0
    left = [each.name for each in waivers.load(WAIVERS)]
    assert left == [TEST, "sysctl.net.ipv4.ip_local_port_range", "kubelet.maxPods"]


def refused(capsys, *words):
    before = BASELINE.read_bytes(), WAIVERS.read_bytes()
    capsys.readouterr()
    assert promote(*words) == 2
    assert (BASELINE.read_bytes(), WAIVERS.read_bytes()) == before
    return capsys.readouterr().err


@pytest.mark.parametrize("results", ["results", "results/gate.json", "results/candidate"])
def test_a_blocked_candidate_is_not_promoted(results, capsys):
    assert gate(built(pods=50)) == 1
    assert "did not pass. 2 blocking" in refused(capsys, results)


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"failed": [TEST]}, "blocks it"),
        ({"skipped": [TEST]}, "not run"),
        ({"tests": []}, "not the whole"),
        ({"shard": {"index": 1, "count": 2, "planned": [], "code": "", "inputs": ""}}, "shard"),
        ({"behaviour": {}}, "no behaviour"),
        ({"verdict": "error"}, "could not be done"),
        ({"pods": 50}, "nobody has accepted"),
    ],
)
def test_a_run_that_is_partial_failed_or_was_not_compared_is_not_promoted(fields, said, capsys):
    assert said in refused(capsys, built(**fields))


def test_results_from_before_the_last_promotion_do_not_undo_it(capsys):
    assert gate(built()) == 0
    shutil.move("results", "earlier")
    assert (gate(built(ports="1024 65535")), accept(), gate("new.json"), promote()) == (1, 0, 0, 0)
    assert "nobody has accepted" in refused(capsys, "earlier")


def test_a_file_that_is_no_baseline_or_cannot_be_written_is_not_lost(capsys, monkeypatch):
    def full(path, _):
        raise HostError(f"cannot write {path}")

    assert (gate(built(pods=50)), accept(), gate("new.json")) == (1, 0, 0)
    accepted = WAIVERS.read_text()
    monkeypatch.setattr(atomic, "edit", full)
    assert promote() == 3
    assert (BASELINE.read_text(), WAIVERS.read_text()) == (PASS.read_text(), accepted)
    BASELINE.write_text('{"name": "mine"}')
    assert "not a bootgate report" in refused(capsys)


def test_an_outdated_baseline_is_renewed_only_by_its_own_image(capsys):
    image(BASELINE, behaviour={})
    assert gate(built(pods=50)) == 3
    assert "only a run of its own image" in refused(capsys, "new.json")
    scripted = image("scripted.json", command="bootgate run --node-setup harden.sh")
    assert "only a run of its own image" in refused(capsys, scripted)
    image("renewed-baseline/report.json")
    assert bootgate(*shlex.split(written()["renewal"][1])[1:]) == 0
    assert gate("new.json") == 1


@pytest.mark.parametrize(
    "added",
    [
        "set-up script /ci/harden.sh (sha256:{})",
        "/usr/bin/kubelet from /ci/kubelet (sha256:{})",
        "the image localhost/bootgate/replaced/node:1 (sha256:{})",
    ],
)
def test_an_outdated_baseline_is_not_renewed_with_a_file_that_was_edited_since(capsys, added):
    image(BASELINE, behaviour={}, added=[added.format("aa")])
    edited = image("edited.json", added=[added.format("bb")])
    assert "with the same set-up script" in refused(capsys, edited)
    assert promote(image("moved.json", added=[added.format("aa").replace("/ci/", "/x/")])) == 0


def test_a_first_baseline_comes_from_a_run_and_two_runs_give_nearly_one_file():
    BASELINE.unlink()
    assert promote(PASS) == 0
    again = json.loads(PASS.read_text().replace(GOOD.setting.nodes[1][:-7], "bootgate-run-0a0a0a"))
    again["tests"] = [test | {"seconds": 7} for test in reversed(again["tests"])]
    again |= {"seconds": 1, "timeline": [], "inventory": dict(reversed(GOOD.inventory.items()))}
    Path("again.json").write_text(json.dumps(again))
    assert promoting.stable(files.read(Path("again.json"))) == BASELINE.read_text()
    promoted = files.read(BASELINE)
    assert (promoted.behaviour, promoted.inventory) == (GOOD.behaviour, GOOD.inventory)
    assert '"KillMode=process",' in BASELINE.read_text().split()
    assert gate(variant("slow.json", timings={"bootstrap": 200})) == 1
