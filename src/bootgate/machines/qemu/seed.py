"""What gives a machine its name and an account: a NoCloud volume, and an Ignition config."""

import io
import json
from pathlib import Path
from urllib.parse import quote

import yaml

from bootgate.machines.qemu.network import SSH_MAC, Port

USER = "bootgate"
# FIPS mode refuses the first, and some hardened servers take no other.
KEY_TYPES = ("ed25519", "ecdsa")
# Where the Ignition of Fedora CoreOS, and that of Flatcar, look in QEMU's firmware configuration.
IGNITION_KEYS = ("opt/com.coreos/config", "opt/org.flatcar-linux/config")
_SUDO = "ALL=(ALL) NOPASSWD:ALL"


def ignition(name: str, public_keys: list[str]) -> str:
    """In the oldest format that today's Ignition reads."""
    texts = {"/etc/hostname": (0o644, name)}
    if public_keys:
        texts[f"/etc/sudoers.d/{USER}"] = 0o440, f"{USER} {_SUDO}"
    files = [
        {
            "path": at,
            "mode": mode,
            "overwrite": True,
            "contents": {"source": f"data:,{quote(text)}%0A"},
        }
        for at, (mode, text) in texts.items()
    ]
    # Without PAM, sshd takes an account with no password hash at all for a locked one.
    account = {"name": USER, "passwordHash": "*", "sshAuthorizedKeys": public_keys}
    users = [account] if public_keys else []
    return json.dumps(
        {"ignition": {"version": "3.0.0"}, "passwd": {"users": users}, "storage": {"files": files}}
    )


def write(target: Path, name: str, port: Port, public_keys: list[str]) -> None:
    """Without `public_keys`, no account is made."""
    # Imported late: only a run on a disk needs it.
    import pycdlib

    account = {
        "name": USER,
        "shell": "/bin/sh",
        "sudo": _SUDO,
        "ssh_authorized_keys": public_keys,
    }
    config = {
        "users": [account] if public_keys else [],
        # sudo and kubeadm look the node's own name up.
        "manage_etc_hosts": "localhost",
        "ssh_genkeytypes": list(KEY_TYPES),
    }
    files = {
        "meta-data": yaml.safe_dump({"instance-id": name, "local-hostname": name}),
        "user-data": f"#cloud-config\n{yaml.safe_dump(config)}",
        "network-config": yaml.safe_dump(_network(port)),
    }
    volume = pycdlib.PyCdlib()
    volume.new(vol_ident="CIDATA", joliet=3, rock_ridge="1.09")
    for number, (file, text) in enumerate(files.items()):
        data = text.encode()
        volume.add_fp(io.BytesIO(data), len(data), f"/{number}.;1", file, joliet_path=f"/{file}")
    volume.write(str(target))
    volume.close()


def _network(port: Port) -> dict[str, object]:
    """In the first format, which cloud-init can write for every distribution."""
    for_ssh = {"type": "static", "address": f"{port.ssh_address}/{port.ssh.prefixlen}"}
    for_cluster = {
        "type": "static",
        "address": f"{port.address}/{port.cluster.prefixlen}",
        "gateway": port.gateway,
        # CoreDNS exits without a server. Nothing listens at this one, so look-ups fail at once.
        "dns_nameservers": [port.address],
    }
    ipv6 = (
        [{"type": "static6", "address": port.ipv6[0], "gateway": port.ipv6[1]}] if port.ipv6 else []
    )
    links = (("ens3", SSH_MAC, [for_ssh]), ("ens4", port.mac, [for_cluster, *ipv6]))
    return {
        "version": 1,
        "config": [
            {"type": "physical", "name": name, "mac_address": mac, "subnets": subnets}
            for name, mac, subnets in links
        ],
    }
