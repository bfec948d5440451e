"""The containers that `kind create cluster` starts. It runs kubeadm in them when it is let."""

import json
import re
import shutil
from collections.abc import Sequence
from concurrent.futures import Future

from bootgate.artifacts import gomod
from bootgate.core import converge, events, process, scope
from bootgate.core.converge import Condition, Seen
from bootgate.core.errors import ClusterError, HostError, UsageError
from bootgate.core.families import with_port
from bootgate.kube.manifests import Object
from bootgate.machines import containers
from bootgate.machines.base import MachineDown
from bootgate.machines.groups import API_PORT, MachineGroup, places
from bootgate.machines.groups.base import Images
from bootgate.providers.kind import client, endpoint
from bootgate.providers.kind import config as configuration
from bootgate.workloads.node import Node

# Past the slowest boot and kubeadm's own four minutes, so that its explanation comes first.
_CREATE_SECONDS = 480
_CONFIG = "kind.yaml"
_TOKEN = re.compile(r"\b[a-z0-9]{6}\.[a-z0-9]{16}\b")
_NOISE = re.compile(
    r"^(I\d{4} |\s|Stack Trace|sigs\.k8s\.io/|k8s\.io/|github\.com/|runtime\.|main\.)"
)
# The user's `kindConfig` can cause these once the containers are there.
_BAD_PATCH = re.compile(r"kubeadm config content: failed to (parse|apply) (JSON 6902 )?patch")
_PORT_TAKEN = re.compile(r'(?s)command "\w+ run .*(already allocated|address already in use)')


class _KindNode(containers.Container):
    """kind asks for no address, so the engine would hand out others after a restart.

    The entrypoint of kind's images follows a new address only in part: not in etcd's certificates.
    """

    def power_off(self, *, clean: bool) -> None:
        ((network, joined),) = self._inspect()["NetworkSettings"]["Networks"].items()
        given = {"--ip": joined.get("IPAddress"), "--ip6": joined.get("GlobalIPv6Address")}
        fixed = [f"{flag}={address}" for flag, address in given.items() if address]
        try:
            super().power_off(clean=clean)
        finally:
            if fixed:
                self.engine.run("network", "disconnect", network, self.name)
                self.engine.run("network", "connect", *fixed, network, self.name)


class KindContainers(MachineGroup):
    features = frozenset({"reboot", "power-cut"})
    kubeadm_patches: Sequence[Object] = ()
    blind_spots = containers.BLIND_SPOTS
    _creation: "Future[None]"
    _abandoned = False

    def fetch(self) -> None:
        gomod.kind()

    def machines(self) -> list[containers.Container]:
        engine, prefix = self.site.require_engine(), containers.prefix(self.site.name)
        return [
            _KindNode(engine, f"{prefix}-{end}", role) for end, role in places(self.site.profile)
        ]

    def start(self, images: Images) -> None:
        engine, config = self.site.require_engine(), self.site.folder / _CONFIG
        written = configuration.write(self.site, images, self.kubeadm_patches)
        config.write_text(json.dumps(written, indent=2))
        program = gomod.kind()
        own = self.site.profile.pod_subnet, self.site.profile.service_subnet
        containers.create_fixed_network(engine, self.site.name, *own)
        argv = [
            *(program, "create", "cluster", "--retain", f"--config={config}"),
            f"--name={containers.prefix(self.site.name)}",
            f"--kubeconfig={self.site.folder / 'kind.kubeconfig'}",
        ]
        self._creation = scope.background(lambda: self._create(list(map(str, argv))))
        converge.converge(Condition("kind has started the nodes", self._started), timeout=120)
        scope.each(containers.Container.let_boot, self.machines())
        scope.each(containers.Container.await_systemd, self.machines())

    def form_cluster(self, nodes: Sequence[Node]) -> None:
        replaced = None
        if endpoint.needs_an_address(nodes, (self.site.folder / _CONFIG).read_text()):
            server = self._api_server()
            address = server.address_in(self.site.profile.families[0])
            replaced = with_port(server.name, API_PORT), with_port(address, API_PORT)
            why = "since the image has a resolver or a proxy of its own"
            events.record("added", f"the API server's address in place of kind's name, {why}")
        client.release(self.site.folder / "bin", replaced)
        self._creation.result()

    def destroy(self) -> None:
        if hasattr(self, "_creation"):
            self._abandoned = True
            self._creation.exception()
        containers.remove(self.site.require_engine(), self.site.name)

    def _create(self, argv: list[str]) -> None:
        engine, network = self.site.require_engine(), containers.prefix(self.site.name)
        env = {**engine.env, f"KIND_EXPERIMENTAL_{engine.name.upper()}_NETWORK": network}
        env["PATH"] = client.path(engine, self.site.folder / "bin")
        # If bootgate is killed, kind must not go on making containers behind `clean`'s back.
        leash = ["setpriv", "--pdeathsig=KILL"] if shutil.which("setpriv") else []
        limit = converge.scaled(_CREATE_SECONDS)
        with events.span("step", "kind create cluster"):
            try:
                done = process.run(
                    [*leash, *engine.in_network(argv)],
                    timeout=limit,
                    env=env,
                    check=False,
                    watch=self._watch,
                )
            except process.CommandTimeout:
                engine.require_alive()
                raise ClusterError(f"kind had not made the cluster after {limit:.0f} s") from None
            if not done.ok:
                engine.require_alive()
                lines = [line for line in done.stderr.splitlines() if not _NOISE.match(line)]
                said = _TOKEN.sub("[token]", "\n".join(filter(None, lines))[-2500:])
                made = containers.names(engine, self.site.name)
                blame = ClusterError if made and not _PORT_TAKEN.search(done.stderr) else HostError
                raise (UsageError if _BAD_PATCH.search(done.stderr) else blame)(
                    f"kind create cluster failed:\n{said}"
                )

    def _api_server(self) -> containers.Container:
        if self.site.profile.control_planes == 1:
            return self.machines()[0]
        engine = self.site.require_engine()
        name = f"{containers.prefix(self.site.name)}-external-load-balancer"
        balancer = containers.Container(engine, name, "control-plane")

        def look() -> Seen:
            self._started()
            is_made = name in containers.names(engine, self.site.name)
            return Seen(is_made, balancer.address if is_made else "it is not there")

        converge.converge(Condition("kind's load balancer runs", look), timeout=_CREATE_SECONDS)
        return balancer

    def _watch(self) -> None:
        if self._abandoned:
            raise converge.Cancelled
        converge.checkpoint()

    def _started(self) -> Seen:
        if self._creation.done() and (error := self._creation.exception()):
            raise converge.Impossible(str(error)) if isinstance(error, ClusterError) else error
        machines = self.machines()
        made = containers.names(self.site.require_engine(), self.site.name)
        if len(made) < len(machines):
            raise MachineDown(f"{len(made)} of {len(machines)} containers")
        for machine in machines:
            machine.require_up()
        return Seen(True, "all run")
