"""Keep pod CIDRs from a kind cluster's nodes at first, and then give them out."""

import yaml

from bootgate.kube.manifests import Object
from bootgate.providers.kubeadm import program
from bootgate.workloads.node import Node

_FLAG = "allocate-node-cidrs"
_CONFIG = "/kind/kubeadm.conf"
WITHHELD: Object = {
    "kind": "ClusterConfiguration",
    "controllerManager": {"extraArgs": {_FLAG: "false"}},
}


def allocate(control_plane: Node) -> None:
    """Leave the cluster, and kind's own record of it, as kind would have made them."""
    documents = [*yaml.safe_load_all(control_plane.shell.run('cat "$1"', _CONFIG).stdout)]
    manager = next(d for d in documents if d["kind"] == WITHHELD["kind"])["controllerManager"]
    flags = manager["extraArgs"]
    # A list from kubeadm's v1beta4 on.
    manager["extraArgs"] = (
        [flag for flag in flags if flag["name"] != _FLAG]
        if isinstance(flags, list)
        else {name: value for name, value in flags.items() if name != _FLAG}
    )
    config = yaml.safe_dump_all(documents)
    control_plane.shell.write(_CONFIG, config)
    program.run(control_plane, "init phase upload-config kubeadm", config)
    program.renew_controller_manager(control_plane, config)
