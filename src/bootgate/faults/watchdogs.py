"""The image's own services and jobs that watch the kubelet or containerd, told by their scripts."""

import re
import secrets
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from bootgate.cluster import cron, timed_jobs
from bootgate.core import durations
from bootgate.faults import daemons
from bootgate.node import scripts
from bootgate.workloads.node import Node

# For each path: a script or a sourced text whole. Of a compiled program, only whether it or the
# settings that are named after it speak of the daemon.
_READ = f"""{scripts.IS_SCRIPT}marker=$1 daemon=$2 sourced=$3; shift 3
is_sourced() {{ case " $sourced " in *" $1 "*) grep -qsI . "$1" ;; *) false ;; esac; }}
for path; do
    if is_script "$path" || is_sourced "$path"; then
        printf '\\n%s %s\\n' "$marker" "$path"; head -c 65536 "$path"
    elif [ -f "$path" ] && [ -x "$path" ]; then
        grep -rqsa "$daemon" "$path" "/etc/${{path##*/}}" "/etc/${{path##*/}}rc" &&
            printf '\\n%s %s\\n%s\\n' "$marker" "$path" "$daemon"
    fi
done; true"""
# The unit and the command of each process that is more than a job passing by.
_LASTING = """ps -eww -o pid=,etimes=,args= | while read -r pid age command; do
    [ "$age" -ge 20 ] && unit=$(grep -som 1 '[^/]*\\.service$' /proc/$pid/cgroup) &&
        printf '%s %s\\n' "$unit" "$command"
done; true"""
_PATH = re.compile(r"/(?:etc|opt|root|home|srv|usr|s?bin|lib|var/lib)/[\w./@+-]+")
# A distribution's shell functions can look at and kill any daemon, whatever their callers do.
_STOCK_FUNCTIONS = re.compile(r"/lib/|/usr/(?!local/)|.*/init\.d/")
_COMMAND = ("ExecStartPre", "ExecStart", "WorkingDirectory", "ExecSearchPath")
_BARE_PROGRAM = re.compile(r"\bpath=([\w.@+-]+) ")
_COMMENT = re.compile(r"(?m)^[ \t]*#.*")
_ASKS = {
    "kubelet": r"\b102(48|50|55)\b|healthz",
    "containerd": r"\b(crictl|ctr|nerdctl)\b|containerd\.sock",
}
_LOOKS = r"is-active|is-failed|systemctl\b.* (status|show)|\b(pgrep|pidof)\b"
_RESTARTS = r"\b(systemctl|service)\b.*(restart|kill|stop)\b"
_KILLS = r"(?<![\w-])p?kill(all)?\b(?! -(s )?(SIG)?(0|HUP|USR))"
_ACTS = rf"{_RESTARTS}|{_KILLS}|systemctl\b.* (start|reboot)\b"
_TESTS = r"\b(if|until|while|timeout)\b|\|\||&&|\$\?"
_NUMBER = r"(?<![\w${])\d[\d.]*[smh]?"
_TIME = rf"""[ =(]+["']?(\$\{{?\w+|{_NUMBER})"""
_BOUND = r"""(?:-[gl][et] |-eq |[<>]= ?| [<>] |seq (?:1 )?|\{1\.\.)["']?(\$\{?\w+|\d+)"""
# A time or a count. A longer number is a port.
_ARGUMENT = r"(?<![\w.$])\d{1,3}[smh]?(?![\w.])"
# For a time that comes from elsewhere. No count of tries is higher.
_MINUTE = 60
# How often a timer or a cron job is run ahead of its time. systemd allows five starts in ten.
ROUND_SECONDS = 3


@dataclass(frozen=True)
class Watchdog:
    # A unit, or a cron job.
    name: str
    # The unit in which it runs, and the script that has it run now unless it runs all the time.
    unit: str
    start: str
    # It asks the daemon itself, and so can notice a hang; it looks whether that runs at all.
    asks: bool
    looks: bool
    # It restarts the daemon if it gets no answer.
    heals: bool
    # The longest that it may take to act, by the times and counts in its scripts.
    seconds: float
    # The node's own ports that it names.
    ports: frozenset[str]


def find(node: Node, daemon: str) -> list[Watchdog]:
    """One that neither asks nor looks is a running service that only speaks of the daemon."""
    jobs = list(_jobs(node))
    known: dict[str, str] = {}
    reached = {name: command for name, _, _, command in jobs}
    # As far as from a command to a wrapper, to the script that that runs, and to its helper.
    for depth in range(3):
        marker, every = secrets.token_hex(8), "\n".join(reached.values())
        by_name = scripts.called_by_name(node.shell.run, every, known)
        paths = {*_PATH.findall(every), *by_name} - {*known}
        paths = {p for p in paths if not (depth and re.match("(/usr)?/s?bin/", p))}
        handed = {*_PATH.findall(scripts.handing(every)), *by_name}
        sourced = " ".join(path for path in handed if not _STOCK_FUNCTIONS.match(path))
        parts = node.shell.run(_READ, marker, daemon, sourced, *paths).stdout.split(f"\n{marker} ")
        known.update(_COMMENT.sub("", part).partition("\n")[::2] for part in parts[1:])
        for name, text in reached.items():
            called = {*_PATH.findall(text), *scripts.named_in(text, by_name)}
            more = (each for path in called if (each := known.get(path, "")) not in text)
            reached[name] = "\n".join((text, *more))
    found = (read(daemon, *job, reached[job[0]]) for job in jobs)
    return [_timed(node, each, reached[each.name], [*known]) for each in found if each]


def read(daemon: str, name: str, unit: str, start: str, command: str, text: str) -> Watchdog | None:
    """`text` is the command with its scripts."""
    # One script may serve both daemons, and be told which by an argument.
    told = {"kubelet": r"\skubelet\s", "containerd": r"\scontainer(d|-runtime)\s"}
    if [each for each in told if re.search(told[each], command)] not in ([], [daemon], [*told]):
        return None
    lines = text.replace("\\\n", " ").splitlines()

    def has(*patterns: str) -> bool:
        return any(all(re.search(each, line) for each in patterns) for line in lines)

    if not (has(daemon) or daemon in name or (daemon == "containerd" and has("crictl"))):
        return None
    asks, looks = has(_ACTS) and has(_ASKS[daemon]), has(_ACTS) and has(_LOOKS)
    if start and not (asks or looks):
        return None
    its_name = rf"(?<![\w/-]){daemon}(?![\w/-])"
    restarts = has(_RESTARTS, rf"{its_name}|\$") or has(_KILLS, its_name)
    heals = asks and restarts and (daemon == "kubelet" or has(_TESTS, r"crictl|ctr|\$"))
    ports = frozenset(re.findall(r"(?:localhost|127\.0\.0\.1):(\d+)", text) if asks else ())
    return Watchdog(name, unit, start, asks, looks, heals, longest(text), ports)


def _timed(node: Node, watchdog: Watchdog, text: str, programs: Sequence[str]) -> Watchdog:
    """A cron job's variables are in the script that starts it."""
    given = node.shell.run(scripts.ENVIRONMENT, watchdog.unit, check=False).stdout
    variables = f"{_COMMENT.sub('', given)}\n{watchdog.start}"
    return replace(watchdog, seconds=longest(text, variables, programs))


def longest(text: str, variables: str = "", programs: Sequence[str] = ()) -> float:
    """Its longest rest, and then as many rounds as it counts before it acts."""
    calls = [
        arguments
        for name in (re.escape(path.rpartition("/")[2]) for path in programs)
        for arguments in re.findall(rf"""(?<![\w-]){name}["']?( [^\n;|&<>]*)""", text)
    ]

    def values(word: str) -> list[float]:
        """All that a variable is given, since a default may be overridden."""
        if word[0] != "$":
            return [durations.seconds(word)]
        name = word.strip("${")
        given = " ".join(re.findall(rf"\b{name}(?::?=|:?-)(\S*)", f"{text}\n{variables}"))
        found = re.findall(_NUMBER, given) or [str(_MINUTE)]
        for place in re.findall(r"\$\{?([1-9]|OPTARG)", f"{word} {given}"):
            found += re.findall(_ARGUMENT, " ".join(_arguments(text, calls, name, place)))
        return [*map(durations.seconds, found)]

    rests = [max(values(word)) for word in re.findall(rf"\bsleep{_TIME}", text)]
    limits = [max(values(word)) for word in re.findall(rf"(?:timeout|max-time| -m){_TIME}", text)]
    bounds = [each for word in re.findall(_BOUND, text) for each in values(word)]
    rounds = max((1, *(each for each in bounds if each <= _MINUTE)))
    each_round = min(rests, default=0) + max(limits, default=0) + ROUND_SECONDS
    return max((0, *rests, *(x for x in bounds if x > _MINUTE))) + rounds * each_round


def _arguments(text: str, calls: Sequence[str], variable: str, place: str) -> list[str]:
    """The words that a variable gets: those after its option, or else those at its place."""
    if case := re.search(rf"([\w|=*-]+)\)\s*{variable}=", text):
        options = "|".join(re.findall(r"\w[\w-]*", case[1]))
        return re.findall(rf" --?(?:{options})[ =]?(\d\S*)", "\n".join(calls))
    at = int(place) if place.isdigit() else 0
    return [word for call in calls for word in call.split()[at - 1 : at]]


def _lasting_commands(node: Node) -> dict[str, str]:
    found: dict[str, str] = {}
    for line in node.shell.run(_LASTING).stdout.splitlines():
        unit, _, command = line.partition(" ")
        found[unit] = f"{found.get(unit, '')}\n{command} "
    return found


def _jobs(node: Node) -> Iterator[tuple[str, str, str, str]]:
    """The name, the unit, the script that starts it, and the command."""
    timed = [name for name in timed_jobs.services(node) if timed_jobs.may_run(name)]
    services = daemons.other_services(node, "running,start-pre")
    running = [name for name in services if not name.startswith("systemd-")]
    # A loop may have been left in the background by a unit that has ended, or by cron's @reboot.
    lasting = _lasting_commands(node)
    for name in {*daemons.other_services(node, "exited")} & {*lasting} - {*timed}:
        yield name, name, "", lasting[name]
    for name in dict.fromkeys((*timed, *running)):
        shown = "\n".join(node.unit(name).show(*_COMMAND).values())
        shown = _BARE_PROGRAM.sub(r"/usr/local/sbin/\1 /usr/local/bin/\1 /usr/bin/\1 ", shown)
        shown += lasting.get(name, "") * ("cron" in name)
        start = shlex.join(["systemctl", "start", "--no-block", "--", name]) * (name in timed)
        yield name, name, start, shown
    for number, job in enumerate(cron.jobs(node.shell.run)):
        if job.account and not job.flaw and timed_jobs.may_run(job.command):
            unit = f"bootgate-cron-{number}.service"
            # It is refused while the last run lasts. systemd would expand a single $ itself.
            words = ["systemd-run", "--collect", f"--unit={unit}", "--description=A cron job"]
            words += ["sh", "-c", job.script.replace("$", "$$")]
            path = job.environment.get("PATH", "")
            yield job.name, unit, shlex.join(words), f"{job.command} \n{path}"
