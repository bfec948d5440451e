"""A whole bisect, on images that are tar files. Each test says which hybrids fail, and how."""

import time
from types import SimpleNamespace

import pytest
from tar_images import TarImage, dpkg, link

from bootgate.changes import compare
from bootgate.changes.bisect import output, session, trials
from bootgate.changes.bisect.symptom import Symptom
from bootgate.config.profile.options import ClusterOptions
from bootgate.core import interrupts
from bootgate.report import authorship, files
from bootgate.report.behaviour import Area
from bootgate.report.finding import Finding
from bootgate.report.model import Image, Report, TestResult

TEST, SLOW = "test_dns.py::test_names", "test_reboot.py::test_back"
CONFIG = "/etc/containerd/config.toml"
GOOD = {f"/etc/site/{n}.conf": "1" for n in range(200)} | {CONFIG: "a = 1\nb = 1\nc = 1\n"}
REBUILT = {f"/etc/site/{n}.conf": "2" for n in range(200)} | {CONFIG: "a = 2\nb = 2\nc = 2\n"}


def report(outcome, *, booted=True, cause=None, tests=(TEST,)):
    return Report(
        verdict={"passed": "pass", "skipped": "error"}.get(outcome, "fail"),
        seconds=1,
        image=Image(ref="", digest=""),
        components={},
        added=[],
        tests=[TestResult(id=id_, outcome=outcome, seconds=len(id_)) for id_ in tests],
        not_covered=[],
        findings=[Finding(id="kubelet-exits", summary=cause)] if cause else [],
        timings={},
        booted=booted,
    )


def fails_if(broken):
    return lambda held, _: report("failed" if broken(held) else "passed")


@pytest.fixture
def lab(tmp_path):
    lab = SimpleNamespace(runs=[], out=tmp_path)

    def bisect(boot, good=GOOD, bad=REBUILT, due=None, known=None):
        old, new = TarImage("good", good), TarImage("bad", bad)

        def run(arguments, out):
            name = arguments[arguments.index("--image") + 1]
            held = {"good": old.files, "bad": new.files}.get(name) or old.hybrid or new.hybrid
            made = boot(held, arguments)
            lab.runs.append(arguments)
            files.write(made, out)
            return made

        request = trials.Request("good", "bad", ClusterOptions(), tmp_path, run, due=due)
        with interrupts.handled(), compare.comparing(old, new) as comparison:
            return session.bisect(request, comparison, known)

    lab.bisect = bisect
    return lab


def test_line_is_named_with_only_the_cheapest_test(lab):
    def boot(held, arguments):
        tests = [TEST] if "-k" in arguments else [SLOW, TEST]
        return report("failed" if "b = 2" in held[CONFIG] else "passed", tests=tests)

    found = lab.bisect(boot)

    assert [(each.path, each.lines) for each in found.culprits] == [
        (CONFIG, ["-2: b = 1", "+2: b = 2"])
    ]
    assert found.trials == len(lab.runs) <= 12
    assert {tuple(each[-2:]) for each in lab.runs[1:]} == {("-k", "test_names")}
    output.write(found, lab.out)
    assert authorship.is_ours(lab.out / "bisect.json")
    assert not (lab.out / trials.PROGRESS).exists()


def test_mode_is_told_from_the_content_that_changed_with_it(lab):
    bad = REBUILT | {"/usr/bin/runc": {"content": b"\0", "mode": 0o644}}
    good = GOOD | {"/usr/bin/runc": {"content": b"\0", "mode": 0o755}}

    found = lab.bisect(
        fails_if(lambda held: held["/usr/bin/runc"] != good["/usr/bin/runc"]), good, bad
    )

    assert [(each.path, each.summary) for each in found.culprits] == [
        ("/usr/bin/runc", "mode 0755 → 0644")
    ]


def test_mode_of_a_script_is_named_without_its_edited_lines(lab, monkeypatch):
    script, modes, edited = "/usr/local/bin/tune", [], TarImage.edited

    def noting(image, edits):
        modes.append(edits[script].entry.mode if script in edits else 0o755)
        return edited(image, edits)

    def boot(_, arguments):
        name = arguments[arguments.index("--image") + 1]
        mode = {"good": 0o755, "bad": 0o644}.get(name) or modes[-1]
        return report("passed" if mode == 0o755 else "failed")

    monkeypatch.setattr(TarImage, "edited", noting)
    good = {script: {"content": "tune a\n", "mode": 0o755}}
    bad = {script: {"content": "tune b\n", "mode": 0o644}}

    (culprit,) = lab.bisect(boot, good, bad).culprits

    assert (culprit.summary, culprit.lines) == ("mode 0755 → 0644", [])


def test_file_that_a_changed_behaviour_is_about_is_tried_first(lab):
    tool = "/srv/tool"

    def boot(held, _):
        values = {tool: "setuid (root:root 4755)"} if tool in held else {}
        behaviour = {"worker": {"privilege": Area(values=values)}}
        return report("passed").model_copy(update={"behaviour": behaviour})

    found = lab.bisect(boot, bad=REBUILT | {tool: b"\0"}, good=GOOD | {"/srv/other": "1"})

    assert [each.path for each in found.culprits] == [tool]
    assert found.trials <= 5


def test_file_that_an_upgrade_removed_is_named_with_its_package(lab):
    plugins = [f"/opt/cni/bin/{n}" for n in range(16)]
    good = GOOD | dpkg(cni=("1", plugins)) | dict.fromkeys(plugins, b"\0a")
    bad = REBUILT | dpkg(cni=("2", plugins[1:])) | dict.fromkeys(plugins[1:], b"\0b")

    (culprit,) = lab.bisect(fails_if(lambda held: plugins[0] not in held), good, bad).culprits

    assert (culprit.path, culprit.package, culprit.change) == (plugins[0], "cni", "removed")
    assert "cni 1 → 2" in culprit.summary


def test_no_hybrid_has_a_file_without_its_folder_or_under_a_link(lab):
    good = GOOD | {"/data/old/a": "1", "/lib/x": "1"}
    bad = REBUILT | {"/data/new/b": "1", "/lib": link("usr/lib")}

    def broken(held):
        assert ("/data/new" in held) == ("/data/new/b" in held)
        assert ("/data/old" in held) == ("/data/old/a" in held)
        assert ("/lib/x" in held) == (held["/lib"] not in ("link", link("usr/lib")))
        return "/data/new/b" in held and "/lib/x" not in held

    found = lab.bisect(fails_if(broken), good, bad)

    assert {each.path for each in found.culprits} == {"/data/new/b", "/lib"}


def test_cluster_that_does_not_come_up_for_another_reason_is_not_the_failure(lab):
    def boot(held, _):
        if "a = 2" in held[CONFIG] and held["/etc/site/9.conf"] == "1":
            return report("error", booted=False, cause="cannot dial the runtime's socket")
        if held["/etc/site/77.conf"] == "2":
            return report("error", booted=False, cause="unknown flag --x on line 3")
        return report("passed")

    found = lab.bisect(boot)

    assert [each.path for each in found.culprits] == ["/etc/site/77.conf"]
    assert "other" in {each.outcome for each in found.history}


def test_failure_that_needs_the_other_tests_is_looked_for_with_them(lab):
    def boot(held, arguments):
        if "-k" in arguments:
            return report("passed")
        return report("failed" if held["/etc/site/7.conf"] == "2" else "passed", tests=[SLOW, TEST])

    assert [each.path for each in lab.bisect(boot).culprits] == ["/etc/site/7.conf"]


def test_interrupted_bisect_resumes_and_repeats_no_trial(lab):
    boot = fails_if(lambda held: held["/etc/site/77.conf"] == "2")
    whole = lab.bisect(boot).trials
    lab.runs.clear()

    def interrupted(held, arguments):
        if len(lab.runs) == 5:
            raise interrupts.Interrupted("SIGINT")
        return boot(held, arguments)

    stopped, resumed = lab.bisect(interrupted), lab.bisect(boot)

    assert (stopped.status, stopped.trials, stopped.culprits) == ("unfinished", 5, [])
    assert stopped.suspects
    assert (resumed.status, resumed.trials, len(lab.runs)) == ("found", whole, whole)


def test_trials_of_other_images_are_not_resumed(lab):
    def down(held, _):
        return report("skipped") if len(lab.runs) > 2 else report(outcome(held))

    def outcome(held):
        return "failed" if held["/etc/site/7.conf"] == "2" else "passed"

    stopped = lab.bisect(down)
    lab.runs.clear()
    found = lab.bisect(lambda held, _: report(outcome(held)), bad=REBUILT | {"/more": ""})

    assert (stopped.status, "could not be done" in stopped.reason) == ("unfinished", True)
    assert found.trials == len(lab.runs)


def test_each_run_gets_what_is_left_of_the_deadline_and_none_starts_too_late(lab, monkeypatch):
    now = [time.monotonic()]
    monkeypatch.setattr(trials, "time", SimpleNamespace(monotonic=lambda: now[0]))

    def boot(held, _):
        now[0] += 100
        return report("failed" if held["/etc/site/7.conf"] == "2" else "passed")

    found = lab.bisect(boot, due=now[0] + 350.5)

    assert [each[each.index("--deadline") + 1] for each in lab.runs] == ["350s", "250s", "150s"]
    assert (found.status, "deadline" in found.reason) == ("unfinished", True)


@pytest.mark.parametrize(
    ("outcome", "bad", "said"),
    [
        ("passed", REBUILT, "The bad image passes"),
        ("failed", REBUILT, "The good image fails too"),
        ("failed", GOOD, "The two images hold the same files"),
    ],
)
def test_nothing_to_find(lab, outcome, bad, said):
    found = lab.bisect(lambda *_: report(outcome), bad=bad)

    assert (found.status, found.culprits) == ("nothing", [])
    assert said in found.reason
    assert len(lab.runs) <= 2


def test_failure_outside_any_test_is_not_laid_on_a_good_image_that_never_ran(lab):
    broken = report("passed").model_copy(update={"verdict": "fail", "reason": "a node is gone"})

    found = lab.bisect(lambda *_: broken)

    assert (found.status, found.culprits, len(lab.runs)) == ("unclear", [], 1)
    assert "outside any test" in found.reason
    assert "a node is gone" in found.reason


@pytest.mark.parametrize(("on_good", "blamed"), [("failed", []), ("passed", [CONFIG])])
def test_only_change_is_not_blamed_until_the_good_image_has_passed(lab, on_good, blamed):
    good, bad = {CONFIG: "a = 1\n"}, {CONFIG: "a = 2\n"}

    def boot(held, _):
        return report(on_good if held[CONFIG] == good[CONFIG] else "failed")

    found = lab.bisect(boot, good, bad, known=Symptom(kind="test", name=TEST))

    assert [each.path for each in found.culprits] == blamed
