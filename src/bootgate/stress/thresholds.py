"""When a kubelet evicts, by the settings that it runs with."""

from dataclasses import dataclass

from bootgate.core import durations
from bootgate.inspection.behaviour.quantity import amount
from bootgate.kube.manifests import Object

MEMORY, DISK, PIDS = "memory.available", "nodefs.available", "pid.available"
_DEFAULTS = {MEMORY: "100Mi", DISK: "10%", "nodefs.inodesFree": "5%"}
# What kind and bootgate give a container's kubelet, since its disk is the host's. That map takes
# the place of all the kubelet's defaults, the one for memory too.
IMAGES = "imagefs.available"
_SWITCHED_OFF = dict.fromkeys((DISK, "nodefs.inodesFree", IMAGES), "0%")
# Kubernetes has none by default.
SUPPLIED_FOR_PIDS = "200"


@dataclass(frozen=True)
class Threshold:
    fixed: float = 0
    share: float = 0
    # For a soft one.
    grace_seconds: float = 0

    @classmethod
    def parse(cls, text: str, grace: str = "") -> "Threshold":
        size, seconds = amount(text) or 0, durations.seconds(grace)
        # To the kubelet, 100% is another way to say none.
        return cls(0, size % 100 / 100, seconds) if text.endswith("%") else cls(size, 0, seconds)

    def __bool__(self) -> bool:
        return bool(self.fixed or self.share)

    def of(self, capacity: float) -> float:
        return self.fixed + self.share * capacity

    def capacity_for(self, used: float) -> int:
        """That with which it is reached when so much is in use."""
        return round((used + self.fixed) / (1 - self.share))


def acting(config: Object, signal: str) -> Threshold:
    """The hard one, which is the quicker, or else the soft one."""
    hard = Threshold.parse(_entry(config, "evictionHard", signal))
    grace = _entry(config, "evictionSoftGracePeriod", signal)
    return hard or Threshold.parse(_entry(config, "evictionSoft", signal), grace)


def capacity_for(config: Object, signal: str, used: float) -> int:
    """The least with which a node that uses so much is past all its thresholds' reach."""
    given = [_entry(config, key, signal) for key in ("evictionHard", "evictionSoft")]
    reclaimed = Threshold.parse(_entry(config, "evictionMinimumReclaim", signal))
    each = map(Threshold.parse, [*given, _DEFAULTS.get(signal, "")])
    return max(threshold.capacity_for(reclaimed.capacity_for(used)) for threshold in each)


def reserved(config: Object, resource: str) -> float:
    return sum(amount(_entry(config, k, resource)) or 0 for k in ("kubeReserved", "systemReserved"))


def as_on_a_machine(file: Object, *, supply_pids: bool) -> Object:
    """kubeadm's file, less what was switched off in it for a container's sake.

    The image's own flags and drop-ins then apply over it as they would anywhere.
    """
    hard = file.get("evictionHard") or {}
    own = {key: value for key, value in hard.items() if _SWITCHED_OFF.get(key) != value}
    if not own or file.get("mergeDefaultEvictionSettings"):
        own = _DEFAULTS | own
    own |= {PIDS: SUPPLIED_FOR_PIDS} if supply_pids else {}
    # The images stay on the large disk. And a node reports pressure for five minutes by default.
    return file | {"evictionHard": {IMAGES: "0%"} | own, "evictionPressureTransitionPeriod": "1ms"}


def _entry(config: Object, key: str, name: str) -> str:
    return str((config.get(key) or {}).get(name, ""))
