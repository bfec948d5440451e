"""Cilium's rules. No Cilium node has been recorded, so these change a recorded Calico node."""

import json

import pytest
import recordings

from bootgate.inspection.diagnosis.case import Case
from bootgate.inspection.rules import cilium

CONF = "net/ipv4/conf"
LATE, EARLY = "files/etc/sysctl.d/zz-site.conf", "files/usr/lib/sysctl.d/50-default.conf"


def seen(rule, changes, cni="cilium", **api):
    bundle = recordings.load("healthy-kind-calico")
    worker = bundle.about.nodes[-1]
    bundle.about = bundle.about.model_copy(update={"cni": cni, "nodes": [worker]})
    bundle.files |= {f"nodes/{worker.name}/{name}": text for name, text in changes.items()}
    bundle.files |= {f"api/{kind}.json": json.dumps(items) for kind, items in api.items()}
    case = Case(bundle)
    return list(rule(case, case.hosts[0]))


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({LATE: "# CIS\nnet.ipv4.conf.*.rp_filter = 1\n"}, "zz-site.conf:2"),
        ({LATE: "-net/ipv4/conf/lxc*/rp_filter=2\n"}, "zz-site.conf:1"),
        ({LATE: "net.ipv4.conf.*.rp_filter = 1\nnet.ipv4.conf.lxc*.rp_filter = 0\n"}, None),
        ({LATE: "net.ipv4.conf.eth*.rp_filter = 1\n# net.ipv4.conf.*.rp_filter = 1\n"}, None),
        ({EARLY: "net.ipv4.conf.*.rp_filter = 2\n"}, None),
    ],
)
def test_a_file_that_beats_ciliums_own_for_new_links_fails_before_boot(changes, named):
    found = seen(cilium.filter_for_new_links, changes)

    assert [(each.role, named in each.summary) for each in found] == [("cause", True)] * bool(named)


def test_a_filter_on_pods_links_is_traced_to_what_ran_last():
    changes = {
        "sysctls.txt": f"{CONF}/all/rp_filter:0\n{CONF}/lxc1a2b/rp_filter:1\n",
        EARLY: "net.ipv4.conf.*.rp_filter = 2\n",
        "site/etc/cron.d/harden": "* * * * * root sysctl -w net.ipv4.conf.all.rp_filter=1\n",
    }

    (found,) = seen(cilium.filter_on_links, changes)

    assert "lxc1a2b.rp_filter is 1" in found.summary
    assert "/etc/cron.d/harden:1" in found.summary
    assert "pod-unreachable" in found.explains


def test_a_filter_on_other_links_is_the_sites_own_affair():
    live = "".join(f"{CONF}/{link}/rp_filter:2\n" for link in ("eth0", "lxc_health", "default"))

    assert seen(cilium.filter_on_links, {"sysctls.txt": live}) == []


@pytest.mark.parametrize(
    ("mode", "found"), [("tunnel", ["link-down", "route-missing"]), ("native", [])]
)
def test_its_tunnel_and_the_route_to_each_nodes_pods(mode, found):
    links = [{"ifname": "cilium_host", "flags": ["UP"]}, {"ifname": "cilium_vxlan", "flags": []}]
    routes = [{"dst": "default", "dev": "eth0"}, {"dst": "10.244.1.0/24", "dev": "cilium_host"}]
    settings = {"routing-mode": mode, "tunnel-protocol": "vxlan"}

    observed = seen(
        cilium.tunnel_and_routes,
        {"net/links.json": json.dumps(links), "net/routes.json": json.dumps(routes)},
        configmaps=[{"metadata": {"name": "cilium-config"}, "data": settings}],
        ciliumnodes=[
            {"metadata": {"name": f"n{n}"}, "spec": {"ipam": {"podCIDRs": [f"10.244.{n}.0/24"]}}}
            for n in (0, 1)
        ],
    )

    assert [each.id for each in observed] == found
