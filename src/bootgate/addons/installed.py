"""The add-ons of one cluster: fetch what they need, and install them once, in order."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from bootgate.addons import adapt, helm, render
from bootgate.addons.addon import Addon, Site, State
from bootgate.artifacts.images import ImageResolver, PodImage
from bootgate.config import userfile
from bootgate.core import events
from bootgate.core.converge import Condition, Seen, converge
from bootgate.core.errors import ClusterError, UsageError
from bootgate.kube import manifests
from bootgate.kube.api import Api
from bootgate.kube.manifests import Object

_KEPT_RUNNING = ("DaemonSet", "Deployment", "StatefulSet", "ReplicaSet", "Job", "Pod")
# As the API server says it, which helm passes on only as text.
_INVALID = (" is invalid: ", "failed to create typed patch", " cannot be handled as a ")
# It repeats what it refuses, up to a whole pod with its variables.
_QUOTED_VALUE = re.compile(
    r'(?:(?<= value: )|(?<=, got ))("(\\.|[^"\\])*"?|\S*\{(.*\}(?=: )|.*)|-?\d+)'
)


class Addons:
    """`states` belongs to the cluster's record, which `save` writes."""

    def __init__(self, site: Site, states: dict[str, State], save: Callable[[], None]) -> None:
        self._site, self._save = site, save
        self._all = {
            spec.name: Addon(spec, states.setdefault(spec.name, State()), site)
            for spec in site.profile.addons
        }
        self._documents: dict[str, list[Object]] = {}

    def __iter__(self) -> Iterator[Addon]:
        return iter(self._all.values())

    def __getitem__(self, name: str) -> Addon:
        if name not in self._all:
            known = userfile.suggest(name, self._all) if self._all else "it has no `addons`"
            raise UsageError(f"the profile has no add-on {name}; {known}")
        return self._all[name]

    def fetch(self, resolver: ImageResolver, held: dict[str, PodImage]) -> None:
        for addon in self:
            documents = self._rendered(addon)
            addon.state.images = render.images(addon.spec, documents, resolver, held)
            held = held | addon.state.images
            for folder in render.tools(addon.spec):
                resolver.note_tool(folder)

    def install(self) -> None:
        """One that fails through the cluster's fault fails its own tests, and no others."""
        earlier = None
        for addon in self:
            if not (addon.state.installed or addon.failure):
                try:
                    if earlier:
                        # It may serve a webhook or a kind that this one needs.
                        with suppress(ClusterError):
                            earlier.await_readiness()
                    with events.span("step", f"install {addon}"), addon.explaining():
                        self._install(addon)
                except ClusterError as error:
                    addon.failure = error
                    events.record("warning", str(error))
            earlier = addon

    def before_test(self, *, disruptive: bool) -> None:
        self.install()
        for addon in self if disruptive else ():
            addon.excuse_restarts()

    def _rendered(self, addon: Addon) -> list[Object]:
        if addon.name not in self._documents:
            self._documents[addon.name] = render.documents(addon.spec, str(self._site.version))
        return self._documents[addon.name]

    def _install(self, addon: Addon) -> None:
        documents, spec = self._rendered(addon), addon.spec
        places = {each["metadata"].get("namespace") or spec.namespace for each in documents}
        for namespace in sorted({spec.namespace, *places}):
            converge(_has_namespace(self._site.api, namespace))
        addon.state.has_tests = any(manifests.is_hook(each, "test") for each in documents)
        if spec.chart:
            done = addon.helm(
                *("upgrade", "--install", "--take-ownership", spec.name, spec.chart),
                values=spec.values,
                post_render=[spec.name, self._site.probe.image.ref],
            )
            if not done.ok:
                raise self._blame(addon, helm.complaint(done))
            # In a cluster, a chart may render otherwise than it did without one.
            listed = addon.helm("get", "manifest", spec.name, waits=False)
            if not listed.ok:
                raise self._blame(addon, helm.complaint(listed))
            documents = manifests.in_order(userfile.parse_generated(listed.stdout, "helm"), "helm")
        else:
            self._apply(addon, documents)
        addon.state.workloads = [
            (d["kind"], d["metadata"].get("namespace") or spec.namespace, d["metadata"]["name"])
            for d in documents
            if d["kind"] in _KEPT_RUNNING and manifests.has_pods(d)
        ]
        addon.state.installed = True
        self._save()
        events.record("added", str(addon))

    def _apply(self, addon: Addon, documents: list[Object]) -> None:
        for document in documents:
            about = document["metadata"]
            about["namespace"] = about.get("namespace") or addon.spec.namespace
            adapt.adapt(document, addon.name, self._site.probe.image.ref)
            try:
                addon.apply(document)
            except ClusterError as error:
                raise self._blame(addon, str(error)) from None

    def _blame(self, addon: Addon, said: str) -> Exception:
        """With the cluster and all pods in order, it is the objects that the API server refuses."""
        said = f"{addon} cannot be installed: {_QUOTED_VALUE.sub('REDACTED', said)}"
        healthy = all(each.observe().ok for each in self._site.health())
        # The pods of the objects before an invalid one have had no time to start.
        suspects = () if any(words in said for words in _INVALID) else self
        troubled = any(each.troubled_pods() for each in suspects)
        if healthy and not troubled and not any(each.failure for each in self):
            return UsageError(said)
        return ClusterError(said)


def _has_namespace(api: Api, name: str) -> Condition:
    def look() -> Seen:
        if not api.find("Namespace", name):
            api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        # A pod is refused until this exists.
        return Seen(bool(api.get("ServiceAccount", "default", name)), "it does")

    return Condition(f"the namespace {name} takes pods", look)
