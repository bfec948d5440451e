"""Play the site's part for kubelets that ask the cluster for their serving certificate."""

from bootgate.core import events
from bootgate.core.converge import Condition, Seen
from bootgate.kube.api import Api

_SIGNER = "kubernetes.io/kubelet-serving"
_REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"


def has_certificate(api: Api, node: str) -> Condition:
    """Each look approves what that kubelet has asked for, since a new kubelet asks anew."""

    def look() -> Seen:
        listed = api.request("GET", f"{_REQUESTS}?fieldSelector=spec.signerName={_SIGNER}")
        for asked in listed["items"]:
            undecided = not asked.get("status", {}).get("conditions")
            if undecided and asked["spec"]["username"] == f"system:node:{node}":
                approval = {"type": "Approved", "status": "True", "reason": "BootgateProfile"}
                path = f"{_REQUESTS}/{asked['metadata']['name']}/approval"
                api.request("PUT", path, asked | {"status": {"conditions": [approval]}})
                events.record("added", "the approval of the kubelets' serving certificates")
        return Seen(True, api.ask_kubelet(node, "healthz"))

    return Condition(f"the kubelet on {node} has a serving certificate", look)
