"""systemd's units: the kubelet's and containerd's in detail, and the state of all the others."""

from functools import cached_property

from bootgate.inspection.subject import (
    Reading,
    Subject,
    Target,
    pairs,
)
from bootgate.inspection.subjects.processes import Processes

Unit = dict[str, str]
DAEMONS = ("kubelet", "containerd")
SWAPOFF = r"\bswapoff (-v )?(-v?av?|--all)\b"
_OF_ALL = (
    "Id,LoadState,ActiveState,SubState,Result,NRestarts,ExecMainStatus,FragmentPath,DropInPaths,"
    "ExecMainStartTimestampMonotonic,Requires,Requisite,BindsTo"
)
_OF_DAEMONS = (
    "LoadError,UnitFileState,MainPID,StateChangeTimestampMonotonic,ConditionResult,FreezerState,"
    "ConditionTimestampMonotonic,Restart,KillMode,MemoryMax,MemoryHigh,TasksMax,TasksCurrent,"
    "CPUQuotaPerSecUSec,LimitNOFILE,EnvironmentFiles,PartOf,UMask,Delegate,OOMScoreAdjust,Slice"
)
_DAEMONS = f"systemctl show --property={_OF_ALL},{_OF_DAEMONS} {' '.join(DAEMONS)}"
_STATE = "systemctl is-system-running; systemctl list-jobs --no-legend"
# Pods' mounts and scopes are many, and not the image's.
_ALL = rf"""
systemctl show --property={_OF_ALL},TriggeredBy,RequiredBy,BoundBy,RequisiteOf,Transient \
    --all -- '*.service' $(cd /etc/systemd/system && ls -d *.mount 2>/dev/null) \
    $(systemctl --failed --no-legend --plain | cut -d ' ' -f 1)
"""
_ENABLED = """
systemctl list-unit-files --state=enabled --no-legend | cut -d ' ' -f 1
cd /etc/systemd/system && for link in *.wants/*@?*.*; do [ -L "$link" ] && echo "${link##*/}"; done
true
"""
# systemd need not be running for this. Another unit may pull in one that is not enabled.
_INSTALLED = rf"""
for unit in {" ".join(DAEMONS)}; do
    state=$(systemctl is-enabled $unit.service 2>/dev/null)
    [ "$state" = disabled ] && grep -RqsE "^(Wants|Requires|BindsTo|Upholds)=.*$unit.service" \
        /etc/systemd/system /usr/lib/systemd/system && state=indirect
    echo "$unit=${{state:-not-found}}"
done
echo "swap.target=$(systemctl is-enabled swap.target 2>/dev/null)"
grep -RqsE '^( *ExecStart\w* *=[^#]*|[^#=]*){SWAPOFF}' /etc/systemd/system/*.wants/ /etc/rc.local \
    /etc/crontab /etc/cron.d /var/spool/cron && echo swapoff=enabled; true
"""


def _every(target: Target) -> str:
    # First, so that a boot that is over has left all its failures to be seen.
    target.read(Units.state)
    shown = target.output(_ALL, kilobytes=1024).split("\n\n")
    if target.is_canary:
        # The name of a failed mount or scope may be that of a workload's volume.
        shown = [each for each in shown if "\nFragmentPath=/" in each and "Transient=no" in each]
    return "\n\n".join(each for each in shown if "LoadState=not-found" not in each)


def needs(unit: Unit) -> list[str]:
    """The units without which it does not start. systemctl quotes a name that has a backslash."""
    named = " ".join(unit.get(key, "") for key in ("Requires", "Requisite", "BindsTo"))
    return [name.strip('"').replace("\\\\", "\\") for name in named.split()]


def parse(shown: str) -> dict[str, Unit]:
    """What `systemctl show` prints. A property that it gives several times is joined."""
    units = {}
    for block in shown.split("\n\n"):
        unit: Unit = {}
        for key, _, value in (line.partition("=") for line in block.splitlines()):
            unit[key] = f"{unit[key]} {value}" if key in unit else value
        units[unit.get("Id", "")] = unit
    return {name: unit for name, unit in units.items() if name}


def every(target: Target) -> dict[str, Unit]:
    return parse(target.read(Units.all))


def _by_stem(shown: str) -> dict[str, Unit]:
    return {name.removesuffix(".service"): unit for name, unit in parse(shown).items()}


class Units(Subject):
    # By "kubelet" and "containerd".
    daemons = Reading("units.txt", _DAEMONS, _by_stem)
    # That of the system, and then its jobs.
    state = Reading("jobs.txt", _STATE, str.splitlines)
    all = Reading("site-units.txt", _every, parse, costly=True)
    # What `systemctl is-enabled` says of the two daemons and swap.target, and if swapoff is run.
    installed = Reading("installed.txt", _INSTALLED, pairs, costly=True, before_boot=True)
    enabled = Reading("enabled.txt", _ENABLED, str.split, on_request=True)
    NEEDS = (Processes,)

    @cached_property
    def site(self) -> dict[str, Unit]:
        """Every other service, the image's own mounts, and whatever has failed."""
        return {
            n: unit for n, unit in self.all.items() if n.removesuffix(".service") not in DAEMONS
        }

    @property
    def jobs(self) -> list[str] | None:
        """The starts that are still to be made."""
        return [x for x in self.state if " start " in x] if self.has(Units.state.name) else None

    def environment_files(self, daemon: str) -> list[str]:
        named = self.daemons.get(daemon, {}).get("EnvironmentFiles", "")
        return [word for word in named.split() if word[0] == "/"]

    def running_for(self, daemon: str) -> float:
        """Seconds that its main process has run; 0 if it does not."""
        state = self.daemons.get(daemon, {})
        running = state.get("SubState") == "running"
        return self.node[Processes].age(state.get("MainPID")) if running else 0
