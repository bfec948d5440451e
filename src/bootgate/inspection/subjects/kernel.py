"""What a node's own kernel refuses and why, and what it has logged. A container node has none."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from bootgate.core.converge import scaled
from bootgate.inspection import kernel_trials
from bootgate.inspection.kernel_trials import TRIALS
from bootgate.inspection.subject import Reading, Subject, Target, as_dict, as_list
from bootgate.inspection.subjects.machine import Machine

_SECONDS = 120
# What decides whether the modules in "$1" load. Of two files with one name, the first counts.
_LOADING = r"""
cd "/lib/modules/$(uname -r)" 2>&- && [ -s modules.dep ] && {
    echo "folder $PWD"
    grep -E "(^|/)($1)\.ko[.a-z]*(:|$)" modules.builtin | sed 's/^/builtin /'
    grep -E "^([^:]*/)?($1)\.ko[.a-z]*:" modules.dep | while read -r file needed; do
        echo "module ${file%:} $needed"
        for each in ${file%:} $needed; do [ -s "$each" ] || echo "absent $each"; done
    done
}
echo "release $(uname -r)"; echo "arguments $(cat /proc/cmdline)"
echo "locked $(cat /proc/sys/kernel/modules_disabled 2>&-)"
for file in /etc/modprobe.d/*.conf /run/modprobe.d/*.conf /usr/local/lib/modprobe.d/*.conf \
    /usr/lib/modprobe.d/*.conf /lib/modprobe.d/*.conf; do
    case " $seen " in *" ${file##*/} "*) continue ;; esac
    seen="$seen ${file##*/}"
    grep -snHE '^\s*(blacklist|install)\s' "$file" | sed 's/^/setting /'
done
grep -snHE '^[^#;]*modules_disabled *= *1' /etc/sysctl.conf /etc/sysctl.d/*.conf \
    /usr/lib/sysctl.d/*.conf | cut -d : -f 1,2 | sed 's/^/locker /'
"""
_SETTING = re.compile(r"([^:]+):(\d+):\s*(blacklist|install)\s+([\w-]+)(.*)")
_STILL_LOADS = re.compile(r"--ignore-install|\s-i\b|insmod")
_CRASH = (
    r"BUG: |kernel BUG at |Oops\b|general protection fault|Internal error: |Kernel panic"
    r"|Unable to handle kernel |(invalid opcode|divide error|stack segment): \d"
)
# A busy host causes these in a virtual machine.
_STALL = (
    r"(watchdog: )?BUG: (soft|workqueue) lockup|(rcu: )?INFO: rcu_|INFO: task .* blocked for"
    r"|unregister_netdevice: waiting|WARNING: .*(dev_watchdog|rcu/tree_stall)"
)
_WARNING = (
    r"WARNING: (CPU: \d+ PID: \d+|\S+:\d+) at |UBSAN: |EXT4-fs error|BTRFS:? (error|critical)"
    r"|XFS \S+ (Metadata )?[Cc]orruption"
)
_PLACE = r"(RIP: 0010:|pc : )"
# The names of processes, which may be users' workloads, and what changes from boot to boot.
_PRIVATE = re.compile(
    r"(?<=task )\S+(?= blocked)|(?<=process ).*|(?<=atomic: ).*|(?<=comm ).*|(?<=s! )\[.*"
    r"|(?<=CPU#)\d+(: .*| ?, .*)|\b[0-9a-f]{16}\b"
)
# Before 1.8 it names no back end, and has only that one.
_LEGACY = re.compile(r"(?m)^iptables=iptables v(?!.*nf_tables)")
_DIED = 1 << 7


class Refusal(NamedTuple):
    why: str
    # The file that keeps its module from loading, if one does.
    file: str = ""


def attempt(target: Target, names: Iterable[str]) -> dict[str, Refusal | None]:
    """None for a trial that worked. One that cannot be made on this node is left out."""
    errors: dict[str, str] = _ask(target, "try-kernel", args=list(names)) or {}
    refused = [name for name in errors if errors[name]]
    loading = _loading(target, refused) if refused else ""
    found: dict[str, Refusal | None] = dict.fromkeys(errors)
    for name in refused:
        module, error = TRIALS[name].module, errors[name]
        plain = f"the module {module} does not load ({error})" if module else error
        found[name] = next(obstacles(name, loading), Refusal(plain))
    return found


def foresee(target: Target) -> dict[str, Refusal | None]:
    """By module, what would keep it from loading. This loads none."""
    trials = {trial.module: name for name, trial in TRIALS.items() if trial.module}
    loading = _loading(target, trials.values())
    loaded = target.output("cut -d ' ' -f 1 /proc/modules 2>&-; true").split()
    return {
        module: None if module in loaded else next(obstacles(name, loading), None)
        for module, name in trials.items()
    }


def _loading(target: Target, trials: Iterable[str]) -> str:
    modules = "|".join(TRIALS[name].module.replace("_", "[_-]") or "-" for name in trials)
    return target.output(f"{_LOADING}\ntrue", modules)


def obstacles(trial: str, loading: str) -> Iterator[Refusal]:
    """The likeliest first. A file's line is not quoted whole."""
    told: dict[str, list[str]] = {}
    for kind, _, rest in (line.partition(" ") for line in loading.splitlines()):
        told.setdefault(kind, []).append(rest)
    arguments = [
        (key, value)
        for key, _, values in (word.partition("=") for word in told["arguments"][0].split())
        for value in values.replace("-", "_").split(",")
    ]
    kind, _, name = trial.partition(".")
    if kind == "cgroup" and ("cgroup_disable", name) in arguments:
        yield Refusal(f"the boot argument cgroup_disable={name} switches it off")
    if trial == "network.ipv6" and ("ipv6.disable", "1") in arguments:
        yield Refusal("the boot argument ipv6.disable=1 switches it off")
    if (module := TRIALS[trial].module) and module not in map(_name, told.get("builtin", ())):
        yield from _against_module(module, told, arguments)


def _against_module(
    module: str, told: dict[str, list[str]], arguments: list[tuple[str, str]]
) -> Iterator[Refusal]:
    lists = (each.split() for each in told.get("module", ()))
    files = next((each for each in lists if _name(each[0]) == module), [])
    # Those that it depends on load first.
    chain = [*map(_name, reversed(files))] or [module]

    def named(each: str) -> str:
        return f"the module {each}" + f", which {module} depends on," * (each != module)

    settings = [found for line in told.get("setting", ()) if (found := _SETTING.match(line))]
    blocks = [
        # A blacklist stops a module that is asked for, and not one that is loaded for another.
        (verb == "blacklist" and each != module, each, f"{file}:{number}: {verb} {which}", file)
        for each in chain
        for file, number, verb, which, command in (found.groups() for found in settings)
        if _name(which) == each and not _STILL_LOADS.search(command)
    ]
    blocks += [
        (key != "module_blacklist" and each != module, each, f"the boot argument {key}", "")
        for key, each in arguments
        if key in ("module_blacklist", "modprobe.blacklist") and each in chain
    ]
    for _, each, by, file in sorted(blocks, key=lambda block: block[0]):
        yield Refusal(f"{named(each)} is blocked by {by}", file)
    for file in (each for each in files if each in told.get("absent", ())):
        yield Refusal(f"{named(_name(file))} has lost its file, {told['folder'][0]}/{file}")
    if "folder" not in told:
        yield Refusal(
            f"there is no module {module}: /lib/modules has none for {told['release'][0]}"
        )
    elif not files:
        yield Refusal(f"the kernel {told['release'][0]} has no module {module}")
    if told["locked"] == ["1"]:
        place = told.get("locker", [""])[0]
        said = f"the module {module} cannot load, since kernel.modules_disabled is 1"
        yield Refusal(said + f" ({place})" * bool(place), place.partition(":")[0])


def _name(path: str) -> str:
    return path.rpartition("/")[2].partition(".ko")[0].replace("-", "_")


def _ask(target: Target, op: str, **fields: object) -> Any:
    if "own-kernel" not in target.cluster.features:
        return None
    return target.cluster.node(target.name).ask(op, scaled(_SECONDS), **fields)


def _lacks(target: Target) -> dict[str, object]:
    if "own-kernel" not in target.cluster.features:
        return {}
    profile = target.cluster.profile
    needs = kernel_trials.needs(
        profile.kube_proxy_mode,
        profile.cni,
        # A user's manifest may choose another tunnel or data plane.
        () if profile.own_cni else target.cluster.cni.kernel_trials(),
        profile.families,
        legacy=bool(_LEGACY.search(target.read(Machine.facts))),
    )
    return {name: (needs[name], *why) for name, why in attempt(target, needs).items() if why}


def _log(target: Target) -> list[str]:
    wanted = f"(kernel: )?({_CRASH}|{_STALL}|{_WARNING})|{_PLACE}"
    if (lines := _ask(target, "kernel-log", text=wanted)) is None:
        return []
    messages: list[str] = []
    for line in lines:
        if not re.match(_PLACE, line):
            messages.append(_PRIVATE.sub("...", line.removeprefix("kernel: "))[:300])
        elif messages and _is_crash(messages[-1]) and " (in " not in messages[-1]:
            messages[-1] += f" (in {re.sub(_PLACE, '', line)})"
    if int(target.output("cat /proc/sys/kernel/tainted")) & _DIED and not any(
        map(_is_crash, messages)
    ):
        messages.append("Oops, by its taint flag D; the message has left its log")
    return list(dict.fromkeys(messages))


def _is_crash(message: str) -> bool:
    return bool(re.match(_CRASH, message) and not re.match(_STALL, message))


def _needers(text: str) -> dict[str, tuple[str, Refusal]]:
    return {name: (who, Refusal(*why)) for name, (who, *why) in as_dict(text).items()}


class KernelNeeds(Subject):
    """Taking it loads the modules that kube-proxy and the CNI would load."""

    # By trial: who needs it, and why it was refused.
    lacks = Reading("kernel-lacks.json", _lacks, _needers, before_boot=True)


class KernelLog(Subject):
    # Of this boot: the first line of each report, and nothing else.
    messages = Reading("kernel-log.json", _log, as_list, before_boot=True)

    @property
    def crashes(self) -> list[str]:
        return list(filter(_is_crash, self.messages))

    @property
    def stalls(self) -> list[str]:
        return [each for each in self.messages if re.match(_STALL, each)]

    @property
    def warnings(self) -> list[str]:
        return [each for each in self.messages if each not in (*self.crashes, *self.stalls)]
