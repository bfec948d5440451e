"""DNS, from what the kubelet tells pods to what CoreDNS is told."""

import re
from collections.abc import Iterator

from bootgate.inspection import logs
from bootgate.inspection.diagnosis.case import DNS, Case
from bootgate.inspection.rule import Observation, cause, define, node_rule, rule, suspect
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.files import Files
from bootgate.inspection.subjects.kubelet import Kubelet
from bootgate.inspection.subjects.pods import Pods
from bootgate.kube.status import is_ready

define("""
dns-loop, dns 5: CoreDNS forwards to itself.
    Fix: Point the kubelet's resolvConf, or `forward`, at a real upstream server.
cluster-dns-wrong, dns 10: The kubelet gives pods another DNS address or domain than the cluster's.
    Fix: Give the kubelet the DNS Service's address and CoreDNS's domain.
corefile-wrong, dns 15: The Corefile does not load, or does not serve the cluster's names on port
    53.
    Fix: Fix the Corefile in the ConfigMap kube-system/coredns.
dns-service-broken, dns 20: The `kube-dns` Service is missing, or has the wrong selector or ports.
    Fix: Restore the Service kube-system/kube-dns.
""")

_FAILING = ("addon-exits", "pod-not-ready", "dns-fails")
_PLUGINS = re.findall(
    r"\w+",
    """acl any auto autopath azure bind bufsize cache cancel chaos clouddns debug dns64 dnssec
    dnstap erratic errors etcd file forward geoip grpc header health hosts import k8s_external
    kubernetes loadbalance local log loop metadata minimal multisocket nomad nsid on pprof
    prometheus quic ready reload rewrite root route53 secondary sign template timeouts tls trace
    transfer tsig view whoami""",
)


def _corefile(case: Case) -> str:
    return re.sub("#.*", "", case.setting("coredns", "Corefile") or "")


@node_rule()
def kubelets(case: Case, host: Snapshot) -> Iterator[Observation]:
    service = case.cluster_ip("kube-dns", "kube-system")
    zones = re.search(r"(?m)^\s*kubernetes[ \t]+([^{\n]+)", _corefile(case))
    if not (host[Kubelet].config and case.kubelet_is_due(host)):
        return
    given, place = host[Kubelet].setting("cluster-dns", "clusterDNS")
    servers = given if isinstance(given, list) else str(given or "").split(",")
    # A link-local address is a cache on the node.
    if service and service not in servers and not str(servers[:1]).startswith("['169.254."):
        summary = (
            f"the kubelet's clusterDNS is {', '.join(map(str, servers)) or 'not set'}, "
            f"and the DNS Service is at {service}"
        )
        yield cause("cluster-dns-wrong", host, summary, place, permanent=True)
    domain, place = host[Kubelet].setting("cluster-domain", "clusterDomain")
    served = [zone.rstrip(".") for zone in zones[1].split()] if zones else []
    if served and str(domain).rstrip(".") not in served:
        summary = f"the kubelet's clusterDomain is {domain}, and CoreDNS serves {served[0]}"
        id_ = "corefile-wrong" if domain == "cluster.local" else "cluster-dns-wrong"
        yield cause(id_, None if id_ == "corefile-wrong" else host, summary, place, permanent=True)


@rule()
def loops(case: Case) -> Iterator[Observation]:
    service = case.cluster_ip("kube-dns", "kube-system")
    itself = rf"(127\.[\d.]+|::1|{re.escape(service) or '::1'})(:53)?(\s|$)"
    if forward := re.search(rf"forward\s+\.\s+{itself}", _corefile(case)):
        summary = f"CoreDNS forwards to itself: its Corefile has `{forward[0].strip()}`"
        yield cause("dns-loop", None, summary, explains=_FAILING, permanent=True)
    for host in case.hosts if "/etc/resolv.conf" in _corefile(case) else ():
        given, place = host[Kubelet].setting("resolv-conf", "resolvConf")
        path = given or "/etc/resolv.conf"
        if host[Kubelet].config and (line := host[Files].quote(path, rf"^nameserver\s+{itself}")):
            first = line == host[Files].quote(path, "^nameserver")
            yield (cause if first else suspect)(
                "dns-loop",
                host,
                f"CoreDNS forwards to itself on this node: the kubelet hands it {path}, "
                f"which names {line.split()[-1]}",
                line,
                place,
                explains=_FAILING,
                mentioning="loop",
                permanent=first,
            )


@rule()
def corefile(case: Case) -> Iterator[Observation]:
    if not (case.knows("configmaps") and case.workload(DNS)):
        return
    text, why = _corefile(case), ""
    if not text.strip():
        why = "is missing or empty"
    elif text.count("{") != text.count("}"):
        why = "has unbalanced braces"
    elif not re.search(r"(?m)^\s*(kubernetes|import)\b", text):
        why = "has no kubernetes plugin, so no Service has a name"
    elif all(re.search(r":(?!53\b)\d+", head) for head in re.findall(r"(?m)^\S.*\{", text) or [""]):
        why = "has no server on port 53"
    for host in case.hosts:
        for each in (c for c in host[Pods].containers if c.running and c.name == "coredns"):
            reloads = [
                x.text
                for x in host[Pods].log(each)
                if re.search("[Rr]eload|Restart failed", x.text)
            ]
            if reloads and "failed" in reloads[-1] and not why:
                why = f"cannot be loaded: {logs.plain(reloads[-1])}"
    # A build of CoreDNS may have plugins of its own, so that alone is not sure to be wrong.
    unknown = (f"has the unknown plugin {x}" for x in _directives(text) if x not in _PLUGINS)
    if said := why or next(unknown, ""):
        summary = f"the Corefile in the ConfigMap kube-system/coredns {said}"
        yield cause("corefile-wrong", None, summary, explains=_FAILING, permanent=bool(why))


def _directives(text: str) -> Iterator[str]:
    depth = 0
    for line in text.splitlines():
        if depth == 1 and (word := re.match(r"\s*(\w+)", line)):
            yield word[1]
        depth += line.count("{") - line.count("}")


@rule()
def service(case: Case) -> Iterator[Observation]:
    if not (case.knows("services") and case.reached("no-cni")):
        return
    found = case.find("services", "kube-dns", "kube-system")
    ready = list(filter(is_ready, case.pods_of(DNS)))
    spec, why = found["spec"] if found else {}, ""
    selector = (spec.get("selector") or {"": ""}).items()
    ports = {(p.get("protocol"), p["port"]): p.get("targetPort") for p in spec.get("ports") or []}
    if not found:
        why = "does not exist"
    elif ready and not any(selector <= pod["metadata"]["labels"].items() for pod in ready):
        why = f"selects {spec.get('selector')}, which no CoreDNS pod matches"
    for protocol in ("UDP", "TCP") if not why else ():
        if (target := ports.get((protocol, 53))) not in (53, "dns", "dns-tcp"):
            why = f"sends {protocol} port 53 to {target or 'nowhere'}"
    if why:
        summary = f"the Service kube-system/kube-dns {why}"
        yield cause("dns-service-broken", None, summary, permanent=True)
