"""Is a stored report of the run that was asked for, and of all of it?"""

from pathlib import Path

from pydantic.alias_generators import to_camel

from bootgate.config.profile import Profile, checksums
from bootgate.report.model import NotCovered, Report
from bootgate.runner.settings import SUITES

# Each test of 0.1.0, whose reports do not list their suite, after the smallest suite that had it.
_FIRST_RELEASE = Path(__file__).with_name("suites-0.1.0.txt")
# The smoke suite of the oldest reports in this format.
_FIRST_SMOKE = {
    "test_bootstrap.py::test_bootstrap_reaches_every_node",
    "test_dns.py::test_dns_finds_a_new_service",
    "test_policy.py::test_policy_denies_and_allows_again",
    "test_static_pods.py::test_edited_host_network_pod_restarts_without_cni",
    "test_static_pods.py::test_edited_pod_never_runs_twice",
}
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def missing(report: Report, suite: str | None = None) -> list[str]:
    """The tests that its suite required, and that the run did not take on."""
    seen = {test.id for test in report.tests}
    seen |= {gap.what for gap in report.not_covered if not _is_avoidable(gap)}
    if report.suite_tests is not None:
        return sorted({*report.suite_tests} - seen)
    editions = _early_editions(report.setting.suite or suite or "")
    return min((sorted(edition - seen) for edition in editions), key=len, default=[])


def why_partial(report: Report, suite: str | None = None) -> str:
    """Empty for a whole suite, which must be `suite` if that is given."""
    ran = report.setting
    if suite and ran.suite not in ("", suite):
        return f"ran the {ran.suite} suite, not {suite}"
    if report.shard:
        part = f"shard {report.shard.index} of {report.shard.count}"
        return f"is only {part}; join the shards with `bootgate merge`"
    if report.setting.rollout:
        return "is of a rollout, and not of a suite"
    if report.verdict == "error" or not report.booted:
        return ""  # It passes no gate, and its own reason says more.
    whole = f"not the whole {ran.suite or suite or 'unrecorded'} suite"
    if ran.selection and report.suite_tests is None:
        return f"ran only {ran.selection}, {whole}"
    if lacking := missing(report, suite):
        why = next((f" ({gap.why})" for gap in report.not_covered if gap.what == lacking[0]), "")
        part = f"only {ran.selection}" if ran.selection else f"{len(report.tests)} test(s)"
        return f"ran {part}, {whole}: it lacks {len(lacking)}, such as {lacking[0]}{why}"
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
        keys = checksums.of_keys(profile).items() ^ ran.profile_keys.items()
        differs |= {to_camel(key): True for key, _ in sorted(keys)}
    named = ", ".join(key for key in differs if differs[key])
    return named and f"is of another profile named {name}, which differs in {named}"


def _is_avoidable(gap: NotCovered) -> bool:
    # 0.1.0 had only the words.
    return gap.avoidable or " is past the stage " in gap.why


def _early_editions(suite: str) -> list[set[str]]:
    if suite not in SUITES:
        return []
    within = SUITES[: SUITES.index(suite) + 1]
    rows = (line.split(" ", 1) for line in _FIRST_RELEASE.read_text().splitlines())
    released = {test for smallest, test in rows if smallest in within}
    return [released, _FIRST_SMOKE] if suite == "smoke" else [released]
