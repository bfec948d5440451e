"""A kubelet with no API server: kubeadm's own settings for it, less those that need one."""

import re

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
# The image's own drop-ins and flags win over that file. The last flag wins over those.
_FLAGS = (
    "--address=127.0.0.1 --anonymous-auth=false --authentication-token-webhook=false "
    "--authorization-mode=AlwaysAllow --client-ca-file= --rotate-certificates=false "
    "--rotate-server-certificates=false"
)


def start(node: Node, config: str) -> None:
    unit = node.shell.run("systemctl cat kubelet", check=False).stdout.replace("\\\n", " ")
    own = re.findall(r"(?m)^ExecStart=(\S.*)", unit)[-1:]
    again = "".join(f"ExecStart=\nExecStart={command} {_FLAGS}\n" for command in own)
    node.shell.write(_DROP_IN, _UNIT + again)
    node.shell.run("systemctl daemon-reload")
    program.run(node, "init phase kubelet-start", config)
    written = yaml.safe_load(node.shell.run("cat /var/lib/kubelet/config.yaml").stdout)
    node.shell.write(_SETTINGS, yaml.safe_dump(manifests.merge(written, _ALONE)))
    node.kubelet.control("restart")


def stop(node: Node) -> None:
    """Its pods run on, and the next kubelet takes them over."""
    # First, so that nothing of the image's can start it again with these.
    node.shell.run('rm -f "$1"', _SETTINGS)
    node.kubelet.control("stop")
    node.shell.run('rm -f "$1" && systemctl daemon-reload', _DROP_IN)
