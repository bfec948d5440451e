"""One decision for each cause: what blocks, under the file, package or release that did it."""

import posixpath
import re
import shlex
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

from bootgate.changes import relevance
from bootgate.gate import causes, waivers
from bootgate.gate.model import Change, Decision, Gate, Regression
from bootgate.inspection.rule import CATALOG
from bootgate.report.finding import Finding
from bootgate.report.model import WHOLE_RUN

# The names of the decisions whose cause is not in the image, or is not known.
TESTS, ALSO_ON_BASELINE = "tests", "tests-failing-on-both"
_REASON = "WHY"
# Anything shorter, such as "address", is also a plain word.
_SHORTEST_SETTING = 10
# The id of the finding that stands for a decision.
CHANGED = "behaviour-changed"
_LOGIN_AREAS = ("account.", "sudo.", "ssh.")
_SSH_SERVER = re.compile(r"sshd?\.(service|socket)|openssh-server")


def add(gate: Gate, results: Path) -> None:
    """Fill in the decisions, and the means to accept them."""
    gate.decisions = grouped(gate) if gate.verdict == "fail" else []
    file = ["--waivers", gate.waivers_file] if gate.waivers_file else []
    for each in gate.decisions:
        names = [each.name] if each.taken else dict.fromkeys(e.label for e in each.effects)
        if all(effect.name != WHOLE_RUN for effect in each.effects):
            words = ["bootgate", "accept", str(results), *names, *file, "--reason", _REASON]
            each.command = shlex.join(words)
    blamed = {cause.what for each in gate.decisions for cause in each.causes}
    for change in gate.changes:
        change.suspect |= change.what in blamed
    gate.findings += _findings(gate)
    changes = [each for each in gate.regressions if each.kind == "behaviour"]
    entries = [waivers.entry(each, "The change is intended.", None) for each in changes]
    gate.waiver = f"waivers:\n{textwrap.indent(waivers.as_yaml(entries), '  ')}" if entries else ""


def grouped(gate: Gate) -> list[Decision]:
    """Failures first, then in the order of the comparison, which starts with losses."""
    blamed = [(each, _cause(each, gate)) for each in gate.regressions]
    known = {cause.what: cause for _, cause in blamed if cause}
    together = {what: whats for whats in _belonging(known) for what in whats}
    accounts = [
        added[1]
        for each in gate.regressions
        if each.old is None and (added := re.fullmatch(r"account\.(.+)\.shell", each.name))
    ]
    found: dict[str, Decision] = {}
    for effect, cause in blamed:
        own = [known[what] for what in together[cause.what]] if cause else []
        if account := _account(effect, own, accounts):
            own.insert(0, Change(what=f"account.{account}", summary="it can now log in"))
        name = own[0].what if own else _heading(effect)
        # The package containerd and its release are one cause.
        decision = found.setdefault(name.lower(), Decision(name=name))
        decision.causes += [e for e in own if e.what.lower() not in _lowered(decision.causes)]
        decision.effects.append(effect)
        if account:
            decision.effects.sort(key=lambda each: not each.name.startswith(_LOGIN_AREAS))
        if not own and (change := gate.change(effect)):
            decision.suspects = [each.name for each in change.suspects]
    return list(found.values())


def _account(effect: Regression, own: Sequence[Change], accounts: Sequence[str]) -> str:
    """The new account that it belongs to, as do its sudo rules and the SSH that lets it in."""
    for name in accounts:
        if effect.name == f"sudo.{name}" or effect.name.rpartition(".")[0] == f"account.{name}":
            return name
    of_ssh = effect.name.startswith("ssh.") or any(_SSH_SERVER.fullmatch(e.what) for e in own)
    return accounts[0] if accounts and of_ssh else ""


def _lowered(changes: Sequence[Change]) -> set[str]:
    return {each.what.lower() for each in changes}


def _belonging(known: Mapping[str, Change]) -> list[list[str]]:
    """Sets of causes that are one: a unit, its files, and the files that those name."""
    texts = {what: "\n".join(cause.lines) for what, cause in known.items()}
    for what in known:
        if unit := next((u for u in known if what.endswith(f"/{u}") or f"/{u}.d/" in what), ""):
            texts[what] += f"\n{unit}"
    # A unit's name sorts after its files', and says more.
    return [sorted(whats, key=lambda what: "/" in what) for whats in relevance.linked(texts)]


def _findings(gate: Gate) -> list[Finding]:
    """For programs that look among the findings for what did it."""
    kind = CATALOG[CHANGED]
    return [
        Finding(
            id=CHANGED,
            summary=f"{each.name} changes {effect.name}: {effect.detail}",
            evidence=each.causes[0].lines[:5],
            fix=kind.fix,
            layer=kind.layer,
            aside=True,
        )
        for each in gate.decisions
        for effect in [effect for effect in each.effects if effect.kind == "behaviour"][:1]
        if each.causes
    ]


def _cause(effect: Regression, gate: Gate) -> Change | None:
    if effect.kind == "behaviour":
        change = gate.change(effect)
        return causes.as_change(change.causes[0]) if change and change.causes else None
    if effect.kind == "coverage":
        # A plugin that is gone, or a test that the new release rules out.
        ruled_out = any(gap.what == effect.name for gap in gate.not_covered)
        what = "kubernetes" if ruled_out else effect.name.lower()
        return next((each for each in gate.changes if each.what.lower() == what), None)
    if not effect.is_failure or effect.old == "failed":
        return None
    if gate.bisect and gate.bisect.culprits:
        return next((each for each in gate.changes if each.suspect), None)
    if effect.unit:
        own = (each for each in gate.changes if posixpath.basename(each.what) == effect.unit)
        return min(own, key=lambda each: (".wants/" in each.what, "/" in each.what), default=None)
    for each in gate.behaviour:
        setting = each.name.partition(".")[2]
        named = len(setting) > _SHORTEST_SETTING and setting in effect.detail
        if named and each.needs_acceptance and each.causes:
            return causes.as_change(each.causes[0])
    said = [Finding(id=effect.name, summary=effect.detail)]
    blamed = (each for each in gate.changes if relevance.blame(each.what, each.lines, said))
    return next(blamed, None) or next((each for each in gate.changes if each.suspect), None)


def _heading(effect: Regression) -> str:
    if effect.kind == "behaviour":
        return effect.name.partition(".")[0]
    if effect.is_failure:
        return effect.unit or (ALSO_ON_BASELINE if effect.old == "failed" else TESTS)
    return effect.kind
