import pytest

from bootgate.inspection.checks.ipv6 import switched_off


@pytest.mark.parametrize(
    ("later", "found"),
    [
        ("", ["forwarding"]),
        ("net.ipv6.conf.all.forwarding=1", []),
        ("# net.ipv6.conf.all.forwarding=1", ["forwarding"]),
        ("net.ipv6.conf.eth0.forwarding = 1", ["forwarding"]),
        ("-net/ipv6/conf/default/disable_ipv6 = 1", ["forwarding", "disable_ipv6"]),
        ("net.ipv6.conf.docker0.disable_ipv6 = 1", ["forwarding"]),
    ],
)
def test_the_last_setting_counts(later, found):
    applied = "# /etc/sysctl.d/10-cis.conf\nnet.ipv6.conf.all.forwarding = 0\n\n"

    places = switched_off(f"{applied}# /etc/sysctl.d/90-own.conf\n{later}\n")

    assert list(places) == found
    assert not found or places["forwarding"].endswith("= 0` in /etc/sysctl.d/10-cis.conf")
