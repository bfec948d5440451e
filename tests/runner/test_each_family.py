import pytest

SOURCE = """
@pytest.mark.each_family
def test_plain(cluster): pass

@pytest.mark.each_family
@pytest.mark.parametrize("via", ["pod"])
def test_told(cluster, via, ip_family): pass

def test_once(cluster): pass
"""


@pytest.mark.parametrize(
    ("family", "names"),
    [
        ("ipv4", "plain told[pod] once"),
        ("ipv6", "plain[ipv6] told[pod-ipv6] once"),
        ("dual", "plain plain[ipv6] told[pod] told[pod-ipv6] once"),
    ],
)
def test_there_is_a_test_for_each_family_and_ipv4_keeps_its_id(collect, tmp_path, family, names):
    (tmp_path / "p.yaml").write_text(f"provider: kind\ncni: flannel\nipFamily: {family}")

    items = collect(SOURCE, f"--bootgate-profile={tmp_path / 'p.yaml'}")

    assert [item.name.removeprefix("test_") for item in items] == names.split()
