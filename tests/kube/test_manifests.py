import contextvars
import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bootgate.core import paths
from bootgate.core.errors import UsageError
from bootgate.kube import manifests

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)
keys = st.sampled_from("abc")
trees = st.dictionaries(
    keys,
    st.recursive(st.integers() | st.lists(st.integers()), lambda on: st.dictionaries(keys, on)),
)


def test_a_placeholder_that_stands_alone_keeps_its_type():
    template = {"port": "${port}", "args": ["-port=${port}", "${HOME}"], "${key}": 1}
    assert manifests.fill(template, {"port": 80, "key": "k"}) == {
        "port": 80,
        "args": ["-port=80", "${HOME}"],
        "k": 1,
    }


@seeded
@given(st.text() | st.sampled_from(["${other}", r"\1", "a: b\nc: d"]))
def test_any_value_stays_text(value):
    assert manifests.fill(["${v}", "<${v}>"], {"v": value, "other": 1}) == [value, f"<{value}>"]


def test_named_lists_merge_by_name_and_none_removes():
    base = {"containers": [{"name": "a", "args": [1], "tty": True}, {"name": "b"}]}
    patch = {"containers": [{"name": "c"}, {"name": "a", "args": [2], "tty": None}]}
    assert manifests.merge(base, patch) == {
        "containers": [{"name": "a", "args": [2]}, {"name": "b"}, {"name": "c"}]
    }


@seeded
@given(trees, trees)
def test_a_merge_changes_neither_side_and_can_be_repeated(base, patch):
    before = copy.deepcopy((base, patch))
    merged = manifests.merge(base, patch)
    assert (base, patch) == before
    assert manifests.merge(merged, patch) == merged


def test_a_change_to_a_loaded_manifest_reaches_no_later_one():
    manifests.load("echo.yaml")[0]["spec"]["containers"].clear()
    assert list(manifests.containers(manifests.load("echo.yaml")[0]))


def test_a_manifest_beside_the_test_comes_first(tmp_path):
    (tmp_path / "echo.yaml").write_text("apiVersion: v1\r\nkind: Mine\r\n", encoding="utf-16")
    context = contextvars.copy_context()
    context.run(manifests.beside_test.set, tmp_path)
    assert context.run(manifests.load, "echo.yaml") == [{"apiVersion": "v1", "kind": "Mine"}]
    assert context.run(manifests.load, paths.MANIFESTS / "echo.yaml")[0]["kind"] == "Pod"
    with pytest.raises(UsageError, match=f"no manifest gone.yaml in {tmp_path} or"):
        context.run(manifests.load, "gone.yaml")


@pytest.mark.parametrize("text", ["", "# nothing", "apiVersion: v1\nKind: Pod"])
def test_a_manifest_that_would_create_nothing_is_refused(tmp_path, text):
    (tmp_path / "m.yaml").write_text(text)
    with pytest.raises(UsageError, match="must hold objects"):
        manifests.load(tmp_path / "m.yaml")


def test_every_shipped_manifest_holds_objects():
    for file in paths.MANIFESTS.rglob("*.yaml"):
        assert manifests.load(file), file
