"""The IPv6 twins of the scripts that show IPv4 alone. They run where the cluster has IPv6."""

from collections.abc import Mapping, Sequence

from bootgate.core.families import Family
from bootgate.inspection.evidence.scripts import Script

_TWINS = {
    "routes.json": "routes-ipv6.json",
    "rules.json": "rules-ipv6.json",
    "neighbours.json": "neighbours-ipv6.json",
    "pods.txt": "pods-ipv6.txt",
    "iptables-legacy.txt": "ip6tables-legacy.txt",
    "iptables-nft.txt": "ip6tables-nft.txt",
}


def file_for(name: str, family: Family) -> str:
    """The file that says of `family` what `name` says of IPv4."""
    folder, slash, file = name.rpartition("/")
    return folder + slash + _TWINS.get(file, file) if family == "ipv6" else name


def with_twins(scripts: Mapping[str, Script], families: Sequence[Family]) -> dict[str, Script]:
    twins = {
        twin: script._replace(
            text=script.text.replace(" -4 ", " -6 ").replace("iptables-", "ip6tables-")
        )
        for name, script in scripts.items()
        if "ipv6" in families and (twin := file_for(name, "ipv6")) != name
    }
    return {**scripts, **twins}
