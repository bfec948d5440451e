"""A kubelet with no API server: kubeadm's own settings for it, less those that need one."""

import yaml

from bootgate.kube import manifests
from bootgate.providers.kubeadm import program
from bootgate.workloads.node import Node

# Not under /run, so that the stage outlasts a reboot.
_DROP_IN = "/etc/systemd/system/kubelet.service.d/99-bootgate-standalone.conf"
_SETTINGS = "/var/lib/bootgate/standalone.yaml"
# The condition keeps kubeadm from starting the kubelet before the settings are there.
_UNIT = f"""\
[Unit]
ConditionPathExists={_SETTINGS}

[Service]
Environment="KUBELET_KUBECONFIG_ARGS=" "KUBELET_CONFIG_ARGS=--config={_SETTINGS}"
"""
# Nothing can vouch for a client, so none is let in.
_ALONE = {
    "address": "127.0.0.1",
    "authentication": {
        "anonymous": {"enabled": False},
        "webhook": {"enabled": False},
        "x509": None,
    },
    "authorization": {"mode": "AlwaysAllow"},
    "rotateCertificates": False,
    "serverTLSBootstrap": False,
}


def start(node: Node, config: str) -> None:
    node.shell.write(_DROP_IN, _UNIT)
    node.shell.run("systemctl daemon-reload")
    program.run(node, "init phase kubelet-start", config)
    written = yaml.safe_load(node.shell.run("cat /var/lib/kubelet/config.yaml").stdout)
    node.shell.write(_SETTINGS, yaml.safe_dump(manifests.merge(written, _ALONE)))
    node.kubelet.control("restart")


def stop(node: Node) -> None:
    """Its pods run on, and the next kubelet takes them over."""
    node.kubelet.control("stop")
    node.shell.run('rm -f "$@" && systemctl daemon-reload', _DROP_IN, _SETTINGS)
