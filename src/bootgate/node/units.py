"""A node's systemd units and their journals."""

from bootgate.core.converge import Condition, Seen
from bootgate.core.errors import ClusterError
from bootgate.core.failure import Failure
from bootgate.node.shell import Shell

# The units that systemd stops along with it, and does not start again along with it.
_TIED = """
for unit in $(systemctl show --value --property=RequiredBy,BoundBy,ConsistsOf -- "$1"); do
    ! systemctl is-active --quiet -- "$unit" || echo "$unit"
done"""
# The link leads to the process that runs our commands, so the hold never outlasts bootgate.
_HOLDS = "/run/bootgate-holds"
_HOLD = f"""mkdir -p {_HOLDS} && ln -sfn /proc/$PPID "{_HOLDS}/$1" || exit
folder=/run/systemd/system/$(systemctl show --value --property=Id -- "$1").d
[ ! -e "$folder/zz-bootgate-hold.conf" ] || exit 0
mkdir -p "$folder"
printf '[Unit]\\nConditionPathExists=!%s\\n' "{_HOLDS}/$1" >"$folder/zz-bootgate-hold.conf"
systemctl daemon-reload"""


class Unit:
    def __init__(self, name: str, node_name: str, shell: Shell) -> None:
        self.name, self.node_name, self._shell = name, node_name, shell
        self._stopped_along: list[str] = []

    def __str__(self) -> str:
        return f"{self.name} on {self.node_name}"

    def show(self, *properties: str) -> dict[str, str]:
        shown = self._shell.run(
            'systemctl show --property="$2" -- "$1"', self.name, ",".join(properties)
        )
        return dict(line.partition("=")[::2] for line in shown.stdout.splitlines())

    @property
    def pid(self) -> int:
        """The main process, or 0."""
        return int(self.show("MainPID")["MainPID"])

    def control(self, verb: str) -> None:
        """A stop and a later start leave the same units running as a restart does."""
        self._shell.require_disposable(f"{verb} {self.name}")
        if verb == "stop":
            self._stopped_along += self._shell.run(_TIED, self.name).stdout.split()
        release = f'rm -f "{_HOLDS}/$2"; ' * (verb in ("start", "restart"))
        # Longer than systemd's own limit for a stop, so that its verdict comes first.
        self._shell.run(release + 'systemctl "$1" -- "$2"', verb, self.name, timeout=120)
        if verb in ("start", "restart") and self._stopped_along:
            along, self._stopped_along = self._stopped_along, []
            self._shell.run('systemctl start --no-block -- "$@"', *along, check=False)

    def keep_stopped(self) -> None:
        """Until `control` starts it. Else a watchdog, `Upholds=` or `Wants=` may do so at once."""
        self._shell.require_disposable(f"stop {self.name}")
        self._shell.run(_HOLD, self.name, timeout=120)
        self.control("stop")

    def kill(self) -> int:
        """SIGKILL the main process, behind systemd's back. Gives its id."""
        self._shell.require_disposable(f"kill {self.name}")
        if (pid := self.pid) <= 1:
            raise ClusterError(f"{self} has no process to kill")
        self._shell.run('kill -9 "$1"', str(pid))
        return pid

    def journal(self, lines: int = 200) -> str:
        script = 'journalctl --no-pager --output=short-precise --unit="$1" --lines="$2"'
        return self._shell.run(script, self.name, str(lines)).stdout

    def is_running(self, *, other_than: int = 0) -> Condition:
        def look() -> Seen:
            state = self.show("SubState", "MainPID")
            ok = state["SubState"] == "running" and int(state["MainPID"]) != other_than
            return Seen(ok, f"{state['SubState']}, process {state['MainPID']}")

        about = Failure("unit-runs", (self.node_name,), units=(self.name,))
        return Condition(f"{self} runs{' as a new process' if other_than else ''}", look, about)
