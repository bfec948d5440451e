"""What a CNI leaves on a node and in the API. Evidence and diagnosis go by this alone."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Traits:
    # The first plugin of its CNI configuration, and words in that file's name.
    plugin: str = ""
    config_names: tuple[str, ...] = ()
    # A plugin of its own, a key of that one's configuration, and the plugin that the key implies.
    delegates: tuple[tuple[str, str, str], ...] = ()
    # How the names of its pods' links begin, and the bridge that they are attached to.
    pod_links: tuple[str, ...] = ()
    bridges: tuple[str, ...] = ()
    # Its other links, its kinds of tc queue, and the routing tables that its rules lead to.
    other_links: tuple[str, ...] = ()
    queues: tuple[str, ...] = ()
    routing_tables: tuple[str, ...] = ()
    # Patterns for the names of its VXLAN links.
    tunnels: tuple[str, ...] = ()
    ipv6_tunnels: tuple[str, ...] = ()
    # How the links' names begin over which it routes an address that one node has lent another.
    lending_links: tuple[str, ...] = ()
    # How the annotations begin in which a node publishes its end of the tunnel.
    annotations: tuple[str, ...] = ()
    # Pods get their addresses from the node's spec.podCIDR.
    uses_pod_cidr: bool = False
    # How the names of its iptables chains and nftables tables begin, and its rules' comments.
    chains: tuple[str, ...] = ()
    tables: tuple[str, ...] = ()
    rule_comments: tuple[str, ...] = ()
    # A program that enforces policy, and how the names of its chains begin.
    policy_chains: tuple[tuple[str, str], ...] = ()
    # Beside its links, what the kernel must be able to do, as inspection/kernel_trials.py names it.
    kernel_trials: tuple[str, ...] = ()
    # How the names of its programs begin.
    programs: tuple[str, ...] = ()
    # A container, the flag that marks the process in it that enforces policy, and that one's name.
    enforcing_processes: tuple[tuple[str, str, str], ...] = ()
    # Its state on a node: the file with the node's range, the one with its name, and the rest.
    lease_file: str = ""
    node_name_file: str = ""
    files: tuple[str, ...] = ()
    # Where its plugin keeps a file for each sandbox.
    sandbox_folders: tuple[str, ...] = ()
    config_maps: tuple[str, ...] = ()
    # The API paths that list its own objects.
    resources: tuple[str, ...] = ()


def merged(every: Iterable[Traits]) -> Traits:
    """All the names that any of them uses."""
    found: dict[str, tuple[object, ...]] = {}
    for traits in every:
        for name, value in vars(traits).items():
            if isinstance(value, tuple):
                found[name] = tuple(dict.fromkeys((*found.get(name, ()), *value)))
    return dataclasses.replace(Traits(), **found)  # type: ignore[arg-type]
