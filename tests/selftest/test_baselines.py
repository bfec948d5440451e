"""Faults that only change behaviour share their runs without a fault."""

from bootgate.config.profile.options import ClusterOptions
from selftest.prove import baselines, catalogue, scenarios

FAULTS = {fault.name: fault for fault in catalogue.faults()}


def test_one_run_of_the_full_suites_scenarios_serves_each_kind_of_cluster(tmp_path, monkeypatch):
    names = "agent-is-costly", "thresholds-dropped", "low-open-files"
    idle, two_nodes, limits = chosen = [FAULTS[name] for name in names]
    commands = []
    monkeypatch.setattr(baselines.child, "logged", lambda words, _: commands.append(words))
    monkeypatch.setattr(baselines.files, "read", lambda _: len(commands))
    shared = baselines.Baselines([*chosen, FAULTS["agent-leaks"]])

    runs = [shared.of(fault, ClusterOptions(), tmp_path) for fault in chosen]

    assert runs == [1, 2, 1]
    assert all("--suite=full" in words for words in commands)
    assert [{*words[words.index("--") + 1 :]} for words in commands] == [
        {*map(scenarios.identify, catchers)}
        for catchers in ([*idle.catchers, *limits.catchers], two_nodes.catchers)
    ]
