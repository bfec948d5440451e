"""How much memory the cgroups above a node leave it."""

from bootgate.machines.engine import cgroups


def test_tightest_limit_above_counts_and_page_cache_is_free(tmp_path, monkeypatch):
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    (tmp_path / "cgroup.controllers").touch()
    for path, limit in (("job", "1000"), ("job/engine", "5000"), ("job/engine/node", "max")):
        (folder := tmp_path / path).mkdir()
        (folder / "memory.max").write_text(limit)
        (folder / "memory.current").write_text("700")
        (folder / "memory.stat").write_text("anon 550\ninactive_file 100\nactive_file 50\n")

    assert cgroups.spare_memory(folder) == 450
