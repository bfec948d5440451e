"""Open a new cluster or a kept one, and make sure that it goes unless it is to be kept."""

import dataclasses
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import Literal

from bootgate import providers
from bootgate.artifacts import images, tools
from bootgate.artifacts.registry import RegistryConfig
from bootgate.cluster import host_load, host_needs, loopback, node_images
from bootgate.cluster import record as records
from bootgate.cluster.model import Cluster
from bootgate.cluster.record import Record
from bootgate.cni import CNIS
from bootgate.config.profile import Profile
from bootgate.config.profile.options import ClusterOptions
from bootgate.core import converge, events, interrupts
from bootgate.core.errors import BootgateError, UsageError
from bootgate.machines import containers
from bootgate.machines.engine import Engine, open_engine, running_engines, users_engine
from bootgate.machines.groups.hosts import survey
from bootgate.machines.qemu import programs as qemu


@contextmanager
def new(
    options: ClusterOptions, name: str | None = None, *, for_elsewhere: bool = False
) -> Iterator[Cluster]:
    """Nothing is started yet. Set `record.kept` to have the cluster stay.

    With `for_elsewhere` only its assets are wanted, so this host need not be able to run it.
    """
    profile, name = options.resolve(), name or records.fresh_name()
    with ExitStack() as stack:
        stack.enter_context(records.holding(name))
        if (earlier := records.find(name)) and earlier.kept:
            raise UsageError(f"the cluster {name} exists; `bootgate down --name {name}` removes it")
        if earlier:
            _destroy(earlier)
        survey.forget(records.folder(name))
        record = Record(name=name, profile=profile, options=options)
        try:
            if options.assets:
                images.restore_tools(options.assets)
            _refuse_early(record, for_elsewhere)
            stack.enter_context(_pace(profile, warn=True))
            engine = stack.enter_context(_engine(record))
            sweep(engine)
            if engine:
                found: Literal["private", "host"] = "private" if engine.private else "host"
                record.options = dataclasses.replace(options, engine=found)
                events.record("note", f"engine: {found} {engine.name} {engine.version}")
            provider = _provider(record, engine)
            record.image = node_images.choose(record, provider)
            cluster = Cluster(record, provider, record.image)
        except BaseException:
            records.forget(name)
            raise
        record.save()
        stack.callback(_close, cluster)
        stack.enter_context(host_load.watched(record, engine))
        yield cluster


@contextmanager
def existing(name: str, *, hold: bool) -> Iterator[Cluster]:
    """`hold` keeps other processes from changing it; looking needs no such thing."""
    records.load(name)
    loopback.require_up()
    with ExitStack() as stack:
        if hold:
            stack.enter_context(records.holding(name))
        record = records.load(name)
        if not (record.image and record.started):
            raise UsageError(f"the cluster {name} has no nodes yet")
        stack.enter_context(_pace(record.profile, warn=hold))
        engine = stack.enter_context(_engine(record))
        cluster = Cluster(record, _provider(record, engine), record.image)
        stack.callback(cluster.disconnect)
        stack.callback(cluster.scope.close)
        if hold:
            stack.enter_context(host_load.watched(record, engine))
        yield cluster


def down(name: str) -> None:
    if name not in records.names():
        records.load(name)
    with records.holding(name):
        try:
            record = records.find(name)
        except BootgateError:
            record = None
        if record:
            _destroy(record)
        else:
            with running_engines() as engines:
                for engine in engines:
                    containers.remove(engine, name)
        records.forget(name)


def clean() -> list[str]:
    """Remove what dead runs left, anywhere. Live runs and kept clusters are spared."""
    with running_engines() as engines:
        removed = [name for engine in engines for name in sweep(engine)]
        for engine in engines:
            images.remove_leftovers(engine)
        return list(dict.fromkeys([*removed, *sweep(None)]))


def sweep(engine: Engine | None) -> list[str]:
    """Remove the dead runs' clusters that are in `engine`; with None, those that need none."""
    inside = containers.clusters(engine) if engine else []
    removed = []
    for name in sorted({*inside, *records.names()}):
        try:
            if (record := records.find(name)) and record.kept:
                continue
            with records.holding(name):
                if _remove_dead(name, engine if name in inside else None):
                    removed.append(name)
        except records.InUse:
            continue
        except BootgateError as error:
            events.record("warning", f"the dead cluster {name} could not be removed: {error}")
    return removed


def _remove_dead(name: str, engine: Engine | None) -> bool:
    # Read again, now that nobody can change it.
    record = records.find(name)
    if record and record.kept:
        return False
    if engine:
        with events.span("step", f"remove {name}, which a dead run left"):
            containers.remove(engine, name)
    elif record and not _needs_engine(record.profile):
        _destroy(record)
    # Containers in another engine are found by their labels, so the folder can go either way.
    records.forget(name)
    return bool(engine or record)


@interrupts.shielded()
def _close(cluster: Cluster) -> None:
    if cluster.record.kept:
        cluster.record.save()
        cluster.scope.close()
        cluster.disconnect()
        return
    with events.span("step", "remove the cluster"):
        cluster.disconnect()
        cluster.group.destroy()
    records.forget(cluster.name)


def _destroy(record: Record) -> None:
    with events.span("step", f"remove the cluster {record.name}"), _engine(record) as engine:
        _provider(record, engine).group.destroy()


def _needs_engine(profile: Profile) -> bool:
    return not (profile.hosts or profile.vm)


def _pace(profile: Profile, *, warn: bool) -> AbstractContextManager[None]:
    if not (profile.vm and (why := qemu.why_emulated())):
        return nullcontext()
    if warn:
        slower = f"deadlines are {qemu.EMULATION_SLOWDOWN} times as long"
        events.record("warning", f"the nodes run under software emulation, since {why}; {slower}")
    return converge.slowed(qemu.EMULATION_SLOWDOWN)


def _engine(record: Record) -> AbstractContextManager[Engine | None]:
    return open_engine(record.options.engine) if _needs_engine(record.profile) else nullcontext()


def _refuse_early(record: Record, for_elsewhere: bool) -> None:
    """The private engine and a node image can take minutes to get, so this comes before them."""
    profile, cni = record.profile, CNIS[record.profile.cni]
    node_images.refuse_declared_skew(record)
    engine = users_engine(record.options.engine) if _needs_engine(profile) else None
    if not for_elsewhere:
        loopback.require_up()
    if _needs_engine(profile) and not for_elsewhere:
        host_needs.require(profile, record.options.engine, engine, _resolver(record, engine))
    assets = record.options.assets
    # Otherwise the version is known only once the nodes' image is there.
    if not (
        profile.image or profile.hosts or profile.nodes or (assets and images.is_complete(assets))
    ):
        cni.require_supplies(profile, _resolver(record, engine))


def _provider(record: Record, engine: Engine | None) -> providers.Provider:
    folder, resolver = records.folder(record.name), _resolver(record, engine)
    return providers.choose(providers.Site(record.name, record.profile, folder, resolver, engine))


def _resolver(record: Record, engine: Engine | None) -> images.ImageResolver:
    profile, options = record.profile, record.options
    request = images.Request(
        kubernetes=profile.kubernetes,
        image=profile.image,
        assets=options.assets,
        access=RegistryConfig(profile.registry_mirror, profile.registry_ca),
    )
    # A cluster outlives the files that it was made from; only a late node needs them again.
    with suppress(UsageError) if record.stage == "networked" else nullcontext():
        request = dataclasses.replace(request, replacements=options.replacement_pairs())
    with suppress(UsageError) if record.image else nullcontext():
        request = dataclasses.replace(
            request, node_setup=options.node_setup, node_files=options.file_pairs()
        )
    if profile.hosts:
        return images.ImageResolver(
            request, None, survey.survey(profile, records.folder(record.name)).arch
        )
    return images.ImageResolver(request, engine, engine.arch if engine else tools.host_arch())
