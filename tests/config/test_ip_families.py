import re

import pytest

from bootgate.config import profile
from bootgate.config.profile.options import ClusterOptions
from bootgate.core.errors import UsageError

PODS, SERVICES = "fd00:10:244::/56", "fd00:10:96::/112"


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, cni="flannel"):
        (tmp_path / "lab.yaml").write_text(f"provider: kind\ncni: {cni}\n{text}")
        return profile.load(str(tmp_path / "lab.yaml"))

    return write_and_load


@pytest.mark.parametrize(
    ("text", "pods", "services"),
    [
        ("ipFamily: IPv6", PODS, SERVICES),
        ("ipFamily: dual", f"10.244.0.0/16,{PODS}", f"10.96.0.0/16,{SERVICES}"),
        (
            "ipFamily: dual\npodSubnet: FD00:0:0::/56, 10.1.0.0/16",
            "fd00::/56,10.1.0.0/16",
            f"{SERVICES},10.96.0.0/16",
        ),
        (
            "ipFamily: dual\nserviceSubnet:\n- fd01::/112\n- 10.2.0.0/16",
            f"{PODS},10.244.0.0/16",
            "fd01::/112,10.2.0.0/16",
        ),
    ],
)
def test_a_range_that_is_not_given_follows_the_family_and_the_other(load, text, pods, services):
    loaded = load(text)
    stored = profile.Profile.model_validate_json(loaded.model_dump_json())
    with_flags = ClusterOptions(loaded.origin, kubernetes="1.33").resolve()

    for each in (loaded, stored, with_flags):
        assert (each.pod_subnet, each.service_subnet) == (pods, services)
        assert each.families[0] == ("ipv6" if pods.startswith("fd") else "ipv4")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ipFamily: both", ":3: ipFamily: 'both' is not known"),
        (f"podSubnet: 10.1.0.0/16,{PODS}", "or set `ipFamily: dual`"),
        ("ipFamily: ipv6\nserviceSubnet: 10.1.0.0/16", ":4: serviceSubnet: 10.1.0.0/16 does not"),
        (f"ipFamily: dual\npodSubnet: {PODS}", ":4: podSubnet: dual stack takes an IPv4 and"),
        ("ipFamily: dual\npodSubnet: 10.1.0.0/16,10.2.0.0/16", "one of IPv4 and one of IPv6"),
        ("ipFamily: dual\npodSubnet: []", "give one range"),
        (
            f"ipFamily: dual\npodSubnet: 10.1.0.0/16,{PODS}\nserviceSubnet: {SERVICES},10.2.0.0/16",
            ":5: serviceSubnet: the first range is of the primary family; put IPv4 first",
        ),
        ("ipFamily: ipv6\npodSubnet: fd00::/64", "each node takes a /64; use a /48 to /63"),
        ("ipFamily: ipv6\npodSubnet: fd00::1/56", "did you mean fd00::/56?"),
        ("ipFamily: ipv6\npodSubnet: fd00::%eth0/56", "is not an IPv6 range"),
        ("ipFamily: ipv6\npodSubnet: fe80::/56", "a reserved range"),
        ("ipFamily: ipv6\nserviceSubnet: ::ffff:10.0.0.0/112", "a reserved range"),
        ("ipFamily: ipv6\nserviceSubnet: fd01::/64", "use a /108 to /123"),
        ("ipFamily: ipv6\nserviceSubnet: fd00:10:244::/112", "overlaps the Service range"),
        ("kubeProxyMode: none", ":3: kubeProxyMode: nothing would serve Services"),
        ("cniChains: MINE-", ":3: cniChains: this needs `cni: custom`"),
        ("cniLinks: ['']", "is not the start of a name"),
    ],
)
def test_what_cannot_work_is_refused(load, text, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        load(text)


def test_canal_is_refused_ipv6(load):
    with pytest.raises(UsageError, match="canal's manifest is for IPv4"):
        load("ipFamily: dual", cni="canal")
