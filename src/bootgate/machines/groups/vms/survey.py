"""What a disk holds, asked of a machine that runs it: that works whatever its file systems are."""

import json
import re

from pydantic import BaseModel

from bootgate.artifacts.images import derived, disks
from bootgate.core.errors import HostError, UsageError
from bootgate.machines.groups.changes import Runner

SCRIPT = f"""
echo "fact version $(kubeadm version --output=short || kubelet --version)"
echo "fact machine-id $(cat /etc/machine-id)"
echo "fact labels $(cat {disks.LABELS})"
echo "fact plugins" $(ls /opt/cni/bin)
"""


class Found(BaseModel):
    kubernetes: str
    # That of the machine which was asked. No other may have it.
    machine_id: str
    # For the ClusterConfiguration.
    kubeadm: dict[str, object]
    plugins: list[str]
    removed_plugins: list[str]


def look(run: Runner, disk: str) -> Found:
    done = run(SCRIPT)
    if not done.ok:
        raise HostError(f"cannot look at {disk}: {done.stderr.strip()}")
    facts = dict(re.findall(r"(?m)^fact (\S+) ?(.*)$", done.stdout))
    version = re.search(r"v(\d+\.\d+\.\d+)", facts["version"])
    try:
        labels = json.loads(facts["labels"] or "{}")
        plugins = facts["plugins"].split()
        known = labels.get(derived.REMOVED_LABEL, "").split()
        return Found(
            kubernetes=version[1] if version else "",
            machine_id=facts["machine-id"],
            kubeadm=json.loads(labels.get(derived.KUBEADM_LABEL, "{}")),
            plugins=plugins,
            removed_plugins=[name for name in known if name not in plugins],
        )
    except (ValueError, AttributeError, TypeError):
        raise UsageError(f"{disks.LABELS} in {disk} is damaged") from None
