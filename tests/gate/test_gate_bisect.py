"""Which failure a gate's bisect looks for."""

from contextlib import nullcontext

import pytest
from stored_reports import PASS, image
from tar_images import TarImage

from bootgate.changes import images
from bootgate.changes.bisect import session
from bootgate.changes.bisect.model import Bisection
from bootgate.config.profile.options import ClusterOptions
from bootgate.gate import compare, waivers
from bootgate.gate.explain import Explainer
from bootgate.gate.runs import Source
from bootgate.report import files

QUICK, *_, SLOW = (test.id for test in sorted(files.read(PASS).tests, key=lambda t: t.seconds))


@pytest.mark.parametrize(("failed", "sought"), [([QUICK, SLOW], [SLOW]), ([QUICK], [])])
def test_a_test_that_the_baseline_fails_too_is_not_bisected(failed, sought, tmp_path, monkeypatch):
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path / "cache"))
    old = files.read(image(tmp_path / "old.json", failed=[QUICK]))
    new = files.read(image(tmp_path / "new.json", files={"/etc/a": "1"}, failed=failed))
    pair = TarImage("old", {}), TarImage("new", {"/etc/a": "1"})
    for each, report in zip(pair, (old, new), strict=True):
        each.digest = report.image.digest
    asked = []

    def bisect(request, comparison, known):
        asked.append(known.name)
        return Bisection(status="unclear", reason="")

    monkeypatch.setattr(images, "opened", lambda *_: nullcontext(pair))
    monkeypatch.setattr(session, "bisect", bisect)
    gate = compare.decide(compare.Side(new), compare.Side(old), (), waivers.today())
    sides = [Source(role, tmp_path / "out" / role, image=role) for role in ("old", "new")]

    Explainer(*sides, ClusterOptions(), []).explain(gate, new)

    assert asked == sought
    assert not any("could not" in note for note in gate.notes)
