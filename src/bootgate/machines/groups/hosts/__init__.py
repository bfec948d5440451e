"""The user's own machines, over SSH."""

import hashlib

from bootgate.artifacts.images import NodeImage, Wanted, derived, releases
from bootgate.config.profile.model import Role
from bootgate.config.versions import Version
from bootgate.core import scope
from bootgate.core.errors import HostError, UsageError
from bootgate.machines import containers
from bootgate.machines.base import Machine
from bootgate.machines.groups import MachineGroup, changes
from bootgate.machines.groups.base import Images, Site
from bootgate.machines.groups.hosts import survey
from bootgate.machines.groups.hosts.claim import Claim


class Hosts(MachineGroup):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        profile, folder = site.profile, site.folder
        self._survey, self._request = survey.survey(profile, folder), site.resolver.request
        self._hosts = [
            Claim(given, found, survey.link_to(given, profile, folder), self._survey.token, folder)
            for given, found in zip(profile.hosts, self._survey.hosts, strict=True)
        ]
        self._late = [host for host in self._hosts if host.given.late]
        self._first = [host for host in self._hosts if not host.given.late]
        contained = any(host.found.container for host in self._hosts)
        reboots = all(host.given.reboots for host in self._first)
        offered = {"reboot": reboots, "power-cut": reboots, "own-kernel": not contained}
        offered["late-join"] = bool(self._late)
        self.features = frozenset(name for name in offered if offered[name])
        self.blind_spots = containers.BLIND_SPOTS if contained else {}

    def image(self, own: Wanted | None = None) -> NodeImage:
        """The hosts' system stands for the image: its release, kernel and Kubernetes programs."""
        if own:
            raise UsageError(f"your own hosts run their own system, so none can run {own}")
        found, added = self._survey.hosts, derived.described(self._request, self._survey.arch)
        digests = "".join(sorted({each.digest for each in found}))
        return NodeImage(
            ref=" and ".join(sorted({each.system for each in found})),
            digest=f"sha256:{hashlib.sha256(digests.encode()).hexdigest()}",
            source="named",
            kubernetes=self._version(changing=bool(added)),
            boot_ref="",
            added=added,
        )

    def machines(self) -> list[Machine]:
        return sorted((host.machine for host in self._first), key=lambda machine: machine.role)

    def start(self, images: Images) -> None:
        # Getting the images may have taken a while, and none is marked unless all are still free.
        scope.each(self._look, self._first)
        scope.each(lambda host: self._take(host, images[host.machine.name]), self._first)

    def add(self, name: str, role: Role, image: NodeImage) -> Machine:
        if (name, role) != ("late", "worker") or not self._late:
            raise UsageError("of your own hosts, only one worker with `late: true` can join")
        (host,) = self._late
        if image.added and not changes.are_asked(self._request):
            raise HostError(f"the files that {host.given.ssh} is to be set up with are gone")
        host.release()
        self._look(host)
        try:
            self._take(host, image)
        except BaseException:
            host.release()
            raise
        return host.machine

    def remove(self, machine: Machine) -> None:
        for host in self._hosts:
            if host.machine is machine:
                host.release()

    def destroy(self) -> None:
        def release(host: Claim) -> str:
            try:
                host.release()
            except HostError as error:
                return str(error)
            finally:
                host.link.close()
            return ""

        if failures := list(filter(None, scope.each(release, self._hosts))):
            raise HostError("\n".join(failures))

    def _look(self, host: Claim, *, marked: bool = False) -> survey.Found:
        return survey.look(host.link, host.given, self.site.profile, marked=marked)

    def _version(self, *, changing: bool) -> Version:
        wanted = self.site.profile.kubernetes
        # A set-up script may well be what installs Kubernetes.
        if changing and wanted and wanted.count(".") >= 2:
            return Version.parse(wanted)
        first = self._hosts[0]
        if changing and not first.found.release:
            raise UsageError(
                f"{first.given.ssh} has no kubeadm yet; say what the set-up installs with "
                "`--kubernetes X.Y.Z`"
            )
        for host in self._hosts:
            _require_programs(host, [] if changing else host.found.missing, host.found.release)
            if host.found.release != first.found.release:
                raise UsageError(
                    f"{first.given.ssh} has Kubernetes {first.found.release}, "
                    f"and {host.given.ssh} has {host.found.release}; use one"
                )
        version = Version.parse(first.found.release)
        if wanted and not releases.fits(wanted, version):
            raise UsageError(f"the hosts have Kubernetes {version}, but {wanted} was asked for")
        return version

    def _take(self, host: Claim, image: NodeImage) -> None:
        host.mark(self.site.name, self.site.profile.pod_subnet)
        changes.bring_toolbox(host.machine, self._survey.arch)
        if not changes.are_asked(self._request):
            return
        keep = f'sh {survey.RESET_SCRIPT} keep "$1"'
        changes.apply(self._request, host.machine, self._survey.arch, keep)
        after = self._look(host, marked=True)
        _require_programs(host, after.missing, after.release)
        if (version := Version.parse(after.release)) != image.kubernetes:
            raise UsageError(
                f"once it is set up, {host.given.ssh} has Kubernetes {version} and not "
                f"{image.kubernetes}; say so with `--kubernetes {version}`"
            )
        image.removed_plugins.extend(set(host.found.plugins) - set(after.plugins))


def _require_programs(host: Claim, missing: list[str], release: str) -> None:
    if missing or not release:
        raise HostError(
            f"{host.given.ssh} has no working {', '.join(missing) or 'kubeadm'}; "
            "put that in its image, or install it with --node-setup"
        )
