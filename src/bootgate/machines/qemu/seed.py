"""The small volume from which cloud-init's NoCloud source takes a name, addresses and a key."""

import io
from pathlib import Path

import yaml

from bootgate.machines.qemu.network import SSH_MAC, Port

USER = "bootgate"


def write(target: Path, name: str, port: Port, public_key: str | None) -> None:
    """Without `public_key`, no account is made."""
    # Imported late: only a run on a disk needs it.
    import pycdlib

    account = {
        "name": USER,
        "shell": "/bin/sh",
        "sudo": "ALL=(ALL) NOPASSWD:ALL",
        "ssh_authorized_keys": [public_key],
    }
    config = {
        "users": [account] if public_key else [],
        # sudo and kubeadm look the node's own name up.
        "manage_etc_hosts": "localhost",
        "ssh_genkeytypes": ["ed25519"],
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
