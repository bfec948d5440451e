"""Images that are sound, except for what they do to one add-on of the user's."""

from pathlib import Path

from bootgate.cluster.model import Cluster
from bootgate.core.converge import Condition
from selftest.prove.model import Boot, fault
from selftest.prove.sabotage import signs

_CHART = Path(signs.__file__).with_name("agent-chart")
_NAMED = ["addon-need-unmet"]


def _boot(name: str, script: str = "", *, folder: bool = True) -> Boot:
    made = f"echo 'd /run/{name}' >/etc/tmpfiles.d/{name}.conf\n" * folder
    addon = {"chart": str(_CHART), "name": name, "namespace": "kube-system"}
    return Boot({"addons": [addon]}, made + script)


def _unit(name: str, script: str, wanted_by: str = "multi-user.target") -> str:
    return f"""cat >/usr/local/bin/{name} <<'END'
{script}
END
cat >/etc/systemd/system/{name}.service <<'END'
[Service]
ExecStart=/bin/sh /usr/local/bin/{name}
[Install]
WantedBy={wanted_by}
END
{f"systemctl enable {name}" if wanted_by else ""}
"""


def _stop(name: str) -> str:
    return f"crictl ps --quiet --name '^{name}$' | xargs -r crictl stop"


def _lacks(cluster: Cluster, name: str) -> Condition:
    return signs.prints("the folder is", cluster.worker, f"[ -d /run/{name} ] || echo absent")


def _restarted(cluster: Cluster, name: str) -> Condition:
    script = f"crictl ps --all --quiet --state exited --name '^{name}$'"
    return signs.prints("a container of the add-on has ended", cluster.worker, script)


@fault("saboteur", "test_addon_becomes_ready", causes=_NAMED, boot=_boot("homeless", folder=False))
def addon_folder_absent(cluster: Cluster) -> Condition:
    """The image lacks the folder that an add-on mounts."""
    return _lacks(cluster, "homeless")


_ONCE = "[ -e /var/lib/prepared ] || mkdir /run/forgotten; touch /var/lib/prepared"


@fault(
    "saboteur",
    "test_addon_is_back_after_a_reboot[worker-clean-forgotten]",
    causes=_NAMED,
    boot=_boot("forgotten", _unit("prepare", _ONCE), folder=False),
)
def addon_folder_first_boot(cluster: Cluster) -> Condition:
    """The folder that an add-on mounts is made at the first boot alone."""
    return _lacks(cluster, "forgotten")


_DAILY = """printf '[Timer]\\nOnActiveSec=1d\\n[Install]\\nWantedBy=timers.target\\n' \\
    >/etc/systemd/system/sweep.timer
systemctl enable sweep.timer"""
_AFTER_THE_RUNTIME = """mkdir -p /etc/systemd/system/containerd.service.d
printf '[Service]\\nExecStartPost=systemctl start --no-block tidy\\n' \\
    >/etc/systemd/system/containerd.service.d/tidy.conf"""


@fault(
    "saboteur",
    "test_addon_outlasts_scheduled_jobs",
    boot=_boot("swept", _unit("sweep", _stop("swept"), "") + _DAILY),
)
def addon_stopped_daily(cluster: Cluster) -> Condition:
    """A daily job stops an add-on."""
    return _restarted(cluster, "swept")


@fault(
    "saboteur",
    "test_addon_outlasts_a_killed_daemon[containerd-bound]",
    boot=_boot("bound", _unit("tidy", _stop("bound"), "") + _AFTER_THE_RUNTIME),
)
def addon_stopped_with_runtime(cluster: Cluster) -> Condition:
    """Each start of containerd stops an add-on."""
    return _restarted(cluster, "bound")


_WATCHDOG = f"until [ -e /run/hunted/journal ]; do sleep 1; done; sleep 2; {_stop('hunted')}"


@fault(
    "saboteur",
    "test_addon_never_restarts_by_itself",
    boot=_boot("hunted", _unit("watchdog", _WATCHDOG)),
)
def addon_stopped_by_watchdog(cluster: Cluster) -> Condition:
    """A watchdog stops an add-on once, soon after it has started."""
    return _restarted(cluster, "hunted")


_LOCK = "/run/locked/locked.lock"
_SPOILER = f"until [ -e {_LOCK} ]; do sleep 1; done; rm {_LOCK}; mkdir {_LOCK}"


@fault(
    "saboteur",
    "test_addon_is_back_after_its_containers_are_killed",
    boot=_boot("locked", _unit("spoil", _SPOILER)),
)
def addon_starts_only_once(cluster: Cluster) -> Condition:
    """Once an add-on runs, the node spoils a file that it needs to start."""
    return signs.prints("the lock is a folder", cluster.worker, f"find {_LOCK} -type d")
