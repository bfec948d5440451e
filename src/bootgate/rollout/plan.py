"""What a rollout is asked to do, and the steps that follow from it. Nothing here boots."""

import dataclasses
import re
from dataclasses import dataclass
from typing import Literal

from bootgate.artifacts.images import Wanted
from bootgate.config import skew
from bootgate.config.profile import Profile
from bootgate.config.profile.options import ClusterOptions
from bootgate.core.errors import UsageError
from bootgate.machines.groups import places

Strategy = Literal["replace", "in-place"]
Action = Literal[
    "start", "rehearse", "join", "drain", "remove", "update-add-ons", "upgrade", "restart",
    "leftovers", "join-old",
]  # fmt: skip

_VERSION = re.compile(r"v?1\.\d+(\.\d+)?")


@dataclass(frozen=True)
class Step:
    action: Action
    # How the name of the old node ends that it is about.
    node: str = ""

    def __str__(self) -> str:
        return "-".join(filter(None, (self.action, self.node)))

    @property
    def tries_new_image(self) -> bool:
        return self.action not in ("start", "rehearse")


@dataclass(frozen=True)
class _OnKubeadm(ClusterOptions):
    """kind can neither add a node nor put one address in front of two control planes."""

    def resolve(self, *, of_any_image: bool = False) -> Profile:
        profile = super().resolve(of_any_image=of_any_image)
        if profile.hosts or profile.kind_config or any(n.has_own_image for n in profile.nodes):
            key = "hosts" if profile.hosts else "kindConfig" if profile.kind_config else "nodes"
            raise UsageError(
                f"a rollout makes its own nodes with kubeadm, so it cannot honour `{key}` "
                f"in the profile {profile.name}"
            )
        if profile.control_plane_endpoint:
            raise UsageError("a rollout needs its own load balancer; remove controlPlaneEndpoint")
        name = profile.name.replace("kind-", "kubeadm-", 1)
        changes = {"name": name, "provider": "kubeadm", "load_balancer": True}
        return profile.model_copy(update=changes)


@dataclass(frozen=True)
class Plan:
    options: ClusterOptions
    # Each is an image, or a Kubernetes version that stands for the pinned image.
    old: str
    new: str
    strategy: Strategy = "replace"
    drain: bool = True

    def check(self) -> None:
        if self.options.image is not None or self.options.kubernetes is not None:
            raise UsageError("a rollout takes its images and versions from --from and --to")
        if not self.drain and self.strategy != "in-place":
            raise UsageError("--no-drain is for --strategy in-place")
        old, new = self._profile("--from", self.old), self._profile("--to", self.new)
        if bool(old.vm) != bool(new.vm):
            raise UsageError("of --from and --to, one is a disk and one is not")
        if old.kubernetes and new.kubernetes:
            require_supported(old.kubernetes, new.kubernetes)

    def declared(self, given: str) -> str | None:
        """Its Kubernetes version, if that is known without the image."""
        return self.cluster(given).resolve().kubernetes

    def cluster(self, given: str) -> ClusterOptions:
        options = _OnKubeadm(**vars(self.options))
        if _VERSION.fullmatch(given):
            return dataclasses.replace(options, kubernetes=given)
        return dataclasses.replace(options, image=given)

    @property
    def wanted(self) -> Wanted:
        profile = self.cluster(self.new).resolve()
        if _VERSION.fullmatch(self.new):
            return Wanted(None, profile.kubernetes)
        return Wanted(profile.image)

    def steps(self) -> list[Step]:
        nodes = places(self.cluster(self.old).resolve())
        actions: dict[str, tuple[Action, ...]] = {
            "replace": ("join", "drain", "remove"),
            "in-place": ("upgrade", "drain", "restart") if self.drain else ("upgrade", "restart"),
        }

        def of(role: str) -> list[Step]:
            ends = (end for end, own in nodes if own == role)
            return [Step(action, end) for end in ends for action in actions[self.strategy]]

        replacing = self.strategy == "replace"
        return [
            Step("start"),
            # With one node there is nowhere to drain to.
            *([Step("rehearse", nodes[-1][0])] if len(nodes) > 1 else []),
            *of("control-plane"),
            *([Step("update-add-ons")] if replacing else []),
            *of("worker"),
            *([Step("leftovers")] if replacing else []),
            Step("join-old"),
        ]

    def _profile(self, flag: str, given: str) -> Profile:
        try:
            profile = self.cluster(given).resolve()
        except UsageError as error:
            raise UsageError(re.sub("^--(image|kubernetes):", f"{flag}:", str(error))) from None
        if _VERSION.fullmatch(given) and profile.image:
            raise UsageError(f"the profile names an image, so {flag} must name one too")
        if self.strategy == "in-place" and self.drain and profile.node_count < 2:
            raise UsageError("one node cannot be drained in place; add a worker, or --no-drain")
        return profile


def check_profile(options: ClusterOptions) -> None:
    _OnKubeadm(**vars(options)).resolve(of_any_image=True)


def require_supported(old: str, new: str) -> None:
    """On the way, each image's control plane stands beside the other's, and over old workers."""
    skew.require_supported(
        [
            skew.Member("the old control plane", "control-plane", old),
            skew.Member("the new control plane", "control-plane", new),
            skew.Member("the old worker", "worker", old),
        ]
    )
