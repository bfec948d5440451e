"""The rules: a module a layer, each rule a function from a case to observations."""

from collections.abc import Callable, Iterable

from bootgate.inspection.case import Case
from bootgate.inspection.observation import Observation
from bootgate.inspection.rules import (
    addons,
    addresses,
    api,
    cni_config,
    cni_plugins,
    containers,
    daemons,
    dns,
    families,
    firewall,
    kubelet,
    links,
    machine,
    pod_errors,
    pod_networks,
    policy,
    registration,
    routes,
    runtime,
    services,
    site,
    static_pods,
    traffic,
    units,
    workloads,
)

_MODULES = (
    *(machine, units, runtime, kubelet, static_pods, containers, pod_errors, api, registration),
    *(workloads, cni_config, cni_plugins, addresses, links, routes, firewall, services, dns),
    *(pod_networks, policy, traffic, families, site, daemons, addons),
)
RULES: list[Callable[[Case], Iterable[Observation]]] = [
    rule for module in _MODULES for rule in module.RULES
]
