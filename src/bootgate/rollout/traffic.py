"""The requests that each node's client repeats through a rollout, and what became of them."""

import time
from dataclasses import dataclass
from ipaddress import ip_address

from bootgate.core import starvation
from bootgate.core.converge import Starved, scaled
from bootgate.core.errors import ClusterError, Explained
from bootgate.core.families import with_port
from bootgate.report.model import RolloutStep
from bootgate.rollout.standing import Client, Standing
from bootgate.workloads.node import Node

_TRY_SECONDS = 1
# What a sound cluster may lose at one go; docs/contributing/benchmarks.md has measurements.
_USUAL_GAP_SECONDS = 10
_DENIED = "the denied port of "


@dataclass(frozen=True)
class Tally:
    client: str
    what: str
    requests: int
    failed: int
    gap: float
    error: str = ""


class Traffic:
    def __init__(self, standing: Standing) -> None:
        self._standing = standing
        self._read: list[Tally] = []
        # The longest gap when an old node was drained in the old cluster, and how much of that
        # may have been a saturated host's doing.
        self._rehearsed = self._by_load = 0.0
        self._judged = time.time()

    def aim(self) -> None:
        """Have each client try the Service, DNS and all the other clients, from now on."""
        for client in self._standing.clients.values():
            client.pod.ask("watch", scaled(5), rounds=self._rounds(client))

    def retire(self, node: Node) -> None:
        """Before a node goes, and its client with it."""
        self._collect()
        del self._standing.clients[node]
        self.aim()

    def close(self, step: RolloutStep) -> list[Tally]:
        """Enter in `step` what was lost since the last one."""
        self._collect()
        read, self._read = self._read, []
        allowed = [each for each in read if not each.what.startswith(_DENIED)]
        step.requests = sum(each.requests for each in allowed)
        step.failed = sum(each.failed for each in allowed)
        step.longest_gap = round(_longest_gap(read), 1)
        return read

    def judge(self, read: list[Tally], *, rehearsal: bool = False) -> None:
        __tracebackhide__ = True
        since, self._judged = self._judged, time.time()
        saturated = starvation.saturated_seconds(since)
        if rehearsal:
            self._rehearsed, self._by_load = _longest_gap(read), saturated
        limit = max(scaled(_USUAL_GAP_SECONDS), 2 * (self._rehearsed - self._by_load))
        for each in sorted(read, key=lambda each: not each.what.startswith(_DENIED)):
            if each.what.startswith(_DENIED):
                if through := each.requests - each.failed:
                    raise Explained(f"{each.client} got through to {each.what} {through} time(s)")
            elif not rehearsal and each.gap > limit:
                sure = each.gap - saturated > max(limit, 2 * self._rehearsed)
                raise (ClusterError if sure else Starved)(
                    f"{each.client} had no answer from {each.what} for {each.gap:.0f} s, "
                    f"and {limit:.0f} s are allowed: {each.error}"
                )

    def _collect(self) -> None:
        for client in self._standing.clients.values():
            try:
                answer = client.pod.ask("tally", scaled(5))
            except ClusterError:
                continue  # That it does not run is for the step's checks to say.
            self._read += [Tally(str(client.pod), what, **each) for what, each in answer.items()]

    def _rounds(self, client: Client) -> dict[str, dict[str, object]]:
        def echo(address: str, port: int) -> dict[str, object]:
            return {"op": "echo", "protocol": "tcp", "address": with_port(address, port)}

        standing, end = self._standing, self._standing.replicas.endpoint()
        family = f"ip{ip_address(end.address).version}"
        lookup = {"op": "lookup", "protocol": "udp", "name": standing.replicas.dns_name}
        rounds = {str(standing.replicas): echo(end.address, end.port)}
        rounds["DNS"] = {**lookup, "family": family}
        for other in (each.pod for each in standing.clients.values() if each is not client):
            address = other.address
            rounds[f"{other} at {address}"] = echo(address, other.port)
            if standing.denies:
                rounds[f"{_DENIED}{other} at {address}"] = echo(address, other.port + 1)
        return {what: {**each, "timeout": scaled(_TRY_SECONDS)} for what, each in rounds.items()}


def _longest_gap(read: list[Tally]) -> float:
    return max((each.gap for each in read if not each.what.startswith(_DENIED)), default=0.0)
