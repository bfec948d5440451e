"""Each running pod's own network, as seen from inside, against what the API says of it."""

import re
from collections.abc import Iterator

from bootgate.core.families import TITLES
from bootgate.inspection.diagnosis.case import Case
from bootgate.inspection.rule import Observation, cause, define, node_rule
from bootgate.inspection.rules.traffic import LOST
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.links import Links
from bootgate.inspection.subjects.pods import Pods

define("""
address-stale, addresses 30: The API shows another address than the pod has.
    Fix: Restart the pod, and check the kubelet's status updates.
pod-link-detached, routes 50: A running pod has lost its link, or the link is not on the bridge.
    Fix: Restart the pod.
pod-route-missing, routes 55: A running pod has no default route.
    Fix: Restart the pod, and check the routes in the CNI's configuration.
""")

_WIRED_SECONDS = 10
_FOLLOWING = (*LOST, "pod-not-ready", "addon-exits", "route-missing")


@node_rule(lambda case, _: case.about.cni != "custom", each_family=True)
def insides(case: Case, host: Snapshot) -> Iterator[Observation]:
    which = f"{TITLES[case.family]} " * (len(case.families) > 1)
    views = host[Links].pod_networks
    working = {each.uid for each in host[Pods].containers if each.running}
    for box in host[Pods].sandboxes:
        wired = box.live and box.uid in working and host.now - box.created > _WIRED_SECONDS
        if not (wired and (view := views.get(box.id))):
            continue
        pod = case.find("pods", box.pod, box.namespace)
        shown = case.pod_ip(pod) if pod else ""
        inside = re.findall(r"eth0 inet6? (?!fe80)([\da-f.:]+)", view)
        title = f"the pod {box.namespace}/{box.pod}"
        if not inside:
            id_, summary = "pod-link-detached", f"{title} runs, and has no {which}address inside"
            summary += f"; the API still shows {shown}" * bool(shown)
        elif " default " not in view:
            id_, summary = "pod-route-missing", f"{title} has {inside[0]}, and no default route"
        elif shown and shown not in inside and host.now - box.created > 30:
            id_, summary = "address-stale", f"{title} has {inside[0]}; the API shows {shown}"
        else:
            continue
        vital = case.is_systems(box.namespace, box.pod) and id_ != "address-stale"
        yield cause(id_, host, summary, aside=not vital, explains=_FOLLOWING, permanent=vital)
