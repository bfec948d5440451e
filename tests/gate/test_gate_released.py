"""What 0.2.0 wrote: a gate's result, and the waivers file that it printed. Never edit them."""

import json
from pathlib import Path

from stored_reports import PASS, bootgate, image, written

from bootgate.gate import output, waivers

GATE = Path(__file__).with_name("stored") / "0.2.0-gate.json"
WAIVERS = GATE.with_name("0.2.0-waivers.yaml")


def holds(whole, part):
    if isinstance(part, dict):
        return all(holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_its_result_opens_whole():
    assert holds(output.read(GATE).model_dump(), json.loads(GATE.read_text()))


def test_its_waivers_accept_nothing_until_its_result_is_accepted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(waivers, "today", lambda: waivers.load(WAIVERS)[0].expires)
    Path("waivers.yaml").write_text(WAIVERS.read_text())
    new = image("new.json", {"kubelet.cpuCFSQuota": "false"})
    gate = "gate", "--candidate", new, "--baseline", PASS, "--waivers=waivers.yaml"

    assert bootgate(*gate) == 1
    assert "from: 'true', to: 'false'" in written()["replacements"][0]
    assert bootgate("accept", GATE, "--reason=Planned") == 0
    assert Path("waivers.yaml").read_text().startswith(WAIVERS.read_text())
    assert bootgate(*gate) == 0
