import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from bootgate.config import profile, userfile
from bootgate.core.errors import UsageError

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
TEXT = "# café\nprovider: kind\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_text_is_the_same_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "file").write_bytes(TEXT.replace("\n", newline).encode(encoding))
    assert userfile.read_text(tmp_path / "file") == TEXT


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-32-be"])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "a: '~{'\n+AGE-\n",
        "# Привет\ncni: calico",
        "#!/bin/sh\necho '─────┐│ ✓ 🎉' | tr -d '\x1b'\n",
        "# -*- coding: latin-1 -*-\n# é\n",
    ],
)
def test_text_that_is_no_prose_is_not_taken_for_another_encoding(tmp_path, encoding, text):
    (tmp_path / "file").write_bytes(text.encode(encoding))
    assert userfile.read_text(tmp_path / "file") == text


@pytest.mark.parametrize(
    "comment", ["日本語".encode("shift_jis"), "привет".encode("cp1251"), b"\x81\x8d x"]
)
@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_a_comment_in_any_code_page_leaves_the_rest_as_it_is(tmp_path, mark, comment):
    (tmp_path / "file").write_bytes(mark + b"cni: flannel\n# " + comment)
    assert userfile.read_documents(tmp_path / "file") == [{"cni": "flannel"}]


def test_binary_oversized_and_missing_files_are_refused(tmp_path):
    (tmp_path / "file").write_bytes(b"\x7fELF\0\0" * 400)
    with pytest.raises(UsageError, match="not a text file"):
        userfile.read_text(tmp_path / "file")
    with pytest.raises(UsageError, match="limit of 2 KiB"):
        userfile.read_text(tmp_path / "file", 2048)
    with pytest.raises(UsageError, match="No such file"):
        userfile.read_text(tmp_path / "gone")


def test_manifest_values_are_what_json_can_carry():
    text = "---\na: &a {n: 1, ok: true}\nb: {<<: *a, n: 2}\n---\n---\n"
    text += "c: [1.30, 0.5, 2026-01-01, =, 22:22]"
    assert userfile.parse_documents(text, "m") == [
        {"a": {"n": 1, "ok": True}, "b": {"n": 2, "ok": True}},
        {"c": ["1.30", 0.5, "2026-01-01", "=", "22:22"]},
    ]


def doubling(levels, items):
    lines = [f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * items)}]" for n in range(levels)]
    return "\n".join(["a0: &a0 x", *lines])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb:\n  c: 1\n  c: 2", "m:4: c is already on line 3"),
        ("a:\n\tb: 1", "m:2: not valid YAML.*tabs"),
        ("a: " + "[" * 100 + "]" * 100, "m:1: nested deeper than 64"),
        ("a: " + "[" * 100_000, "m:1: .*nest"),
        (doubling(100, 1), "nested deeper than 64"),
        (doubling(30, 2), "aliases expand to more than 10000"),
        ("a: &a [*a]", "no &a ends above"),
        ("a: !!python/name:len", "m:1: not valid YAML"),
        ("just words", "m:1: expected `key: value`"),
    ],
    ids=range(9),
)
def test_bad_yaml_is_refused(text, message):
    with pytest.raises(UsageError, match=message):
        userfile.parse_documents(text, "m")


words = st.text("abc -:#'\"é1", max_size=6)
trees = st.recursive(
    st.none() | st.booleans() | st.integers() | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)


@seeded
@given(st.lists(st.dictionaries(words, trees, max_size=3), max_size=3))
def test_documents_survive_a_round_trip(documents):
    assert userfile.parse_documents(yaml.safe_dump_all(documents), "m") == documents


@seeded
@given(
    st.binary(max_size=30)
    | st.text("ab:-[]{}&*!<, \n", max_size=30).map(str.encode)
    | st.dictionaries(st.sampled_from(list(profile.Profile.model_fields)), trees, max_size=2).map(
        lambda keys: json.dumps({"provider": "kubeadm", "cni": "calico"} | keys).encode()
    )
)
def test_any_file_is_a_valid_profile_or_a_refusal_that_names_it(tmp_path_factory, content):
    file = tmp_path_factory.getbasetemp() / "any.yaml"
    file.write_bytes(content)
    refusal = str(file)
    try:
        assert 1 <= profile.load(str(file)).node_count <= 32
    except UsageError as error:
        refusal = str(error)
    assert refusal.startswith(str(file))


@pytest.mark.parametrize("parse", [userfile.parse_documents, userfile.parse_generated])
@pytest.mark.parametrize(
    ("text", "value"),
    [("0.90", 0.9), ("0o755", 0o755), ("0755", 0o755), ("1e+06", 10**6), ("'1e+06'", "1e+06")],
)
def test_number_is_what_kubernetes_would_read(parse, text, value):
    assert parse(f"a: {text}", "m") == [{"a": value}]


def test_tab_that_helm_accepts_is_accepted_in_what_it_prints():
    assert userfile.parse_generated("a: b\t\nc:\td\n", "m") == [{"a": "b", "c": "d"}]
