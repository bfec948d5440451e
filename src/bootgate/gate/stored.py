"""Is a stored report of the run that was asked for, and of all of it?"""

from pydantic.alias_generators import to_camel

from bootgate.config.profile import Profile, checksums
from bootgate.config.project import SUITES
from bootgate.report.model import Report, Setting

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def why_partial(report: Report, suite: str | None = None) -> str:
    """Empty for a whole suite, which must be `suite` if that is given."""
    ran = report.setting
    if suite and ran.suite not in ("", suite):
        return f"ran the {ran.suite} suite, not {suite}"
    if report.shard:
        part = f"shard {report.shard.index} of {report.shard.count}"
        return f"is only {part}; join the shards with `bootgate merge`"
    if ran.rollout or report.rollout:
        return "is of a rollout, and not of a suite"
    if report.verdict == "error" or not report.booted:
        return ""  # It passes no gate, and its own reason says more.
    whole = f"not the whole {ran.suite or suite or 'unrecorded'} suite"
    if report.suite_tests is None:
        if ran.selection:
            return f"ran only {ran.selection}, {whole}"
        return "does not list its suite's tests, since bootgate 0.1.0 wrote it; run its image again"
    seen = {test.id for test in report.tests}
    seen |= {gap.what for gap in report.not_covered if not gap.avoidable}
    if lacking := sorted({*report.suite_tests} - seen):
        why = next((f" ({gap.why})" for gap in report.not_covered if gap.what == lacking[0]), "")
        part = f"only {ran.selection}" if ran.selection else f"{len(report.tests)} test(s)"
        return f"ran {part}, {whole}: it lacks {len(lacking)}, such as {lacking[0]}{why}"
    return ""


def is_own_selection(ran: Setting) -> bool:
    """Whether it ran the user's own tests in place of a suite."""
    return ran.own_tests and not ran.added_tests and bool(ran.selection)


def why_no_baseline(report: Report, candidate: Setting) -> str:
    """Empty if a candidate that is run like this can fairly be held to that report."""
    ran = report.setting
    # One of 0.1.0 has no list to be checked against, and the comparison asks for a new one.
    unlisted = report.suite_tests is None and not (ran.selection or ran.rollout)
    alike = is_own_selection(ran) and is_own_selection(candidate) and not report.shard
    if not (unlisted or alike) and (why := why_partial(report)):
        return why
    if report.verdict == "error" or not report.booted:
        return ""
    if report.stopped_early or any(test.outcome == "skipped" for test in report.tests):
        return "is of a run that ended before its last test"
    if is_own_selection(candidate) and not alike:
        return f"ran the {ran.suite} suite, and the candidate only {candidate.selection}"
    if ran.suite in SUITES and candidate.suite in SUITES[: SUITES.index(ran.suite)]:
        return (
            f"ran the {ran.suite} suite, which has tests that the candidate's "
            f"{candidate.suite} suite lacks; run the candidate with --suite {ran.suite}"
        )
    if ran.added_tests and not candidate.added_tests:
        given = " ".join(f"--tests {place}" for place in ran.added_tests)
        return f"ran tests of your own, and the candidate none; run it with {given}"
    return ""


def why_foreign(
    report: Report,
    profile: Profile | None = None,
    kubernetes: str | None = None,
    arch: str | None = None,
) -> str:
    """Empty if it fits all that is given."""
    ran = report.setting
    if report.verdict == "error":
        return ""
    if profile and (difference := _other_profile(report, profile)):
        return difference
    # A disk that never booted has not told its version.
    told = ran.kubernetes or report.booted
    if kubernetes and told and not ran.is_kubernetes(kubernetes):
        return f"is of Kubernetes {ran.kubernetes or 'unrecorded'}, not {kubernetes}"
    if arch and (found := _ARCHITECTURES.get(report.host.arch, report.host.arch)) != arch:
        return f"is of the architecture {found or 'unrecorded'}, not {arch}"
    return ""


def on_vms(report: Report) -> bool:
    return report.host.engine.startswith("qemu")


def _other_profile(report: Report, profile: Profile) -> str:
    ran, name, provider = report.setting, profile.name, profile.provider
    if not (ran.profile or report.booted):
        return ""
    if on_vms(report) and provider == "kind":
        name, provider = name.replace("kind-", "kubeadm-"), "kubeadm"
    if ran.profile != name:
        return f"is of another profile, {ran.profile or 'unrecorded'}, not {name}"
    differs = {"provider": ran.provider != provider, "cni": ran.cni != profile.cni}
    if ran.profile_keys is None:
        # One more may have joined late.
        differs["workers"] = len(ran.nodes) - profile.node_count not in (0, 1)
    else:
        forms = (checksums.of_keys(profile, older=each) for each in (False, True))
        keys = min((form.items() ^ ran.profile_keys.items() for form in forms), key=len)
        differs |= {to_camel(key): True for key, _ in sorted(keys)}
    named = ", ".join(key for key in differs if differs[key])
    return named and f"is of another profile named {name}, which differs in {named}"
