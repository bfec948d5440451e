"""Find or start a container engine."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from bootgate.core.errors import HostError
from bootgate.machines.engine import host, private
from bootgate.machines.engine.client import Engine

__all__ = ["Engine", "open_engine", "running_engines", "users_engine"]


@contextmanager
def open_engine(choice: Literal["auto", "host", "private"]) -> Iterator[Engine]:
    """The user's engine or the private one; `auto` prefers the user's."""
    reasons: list[str] = []
    if choice != "private":
        engines, reasons = host.search(first_only=True)
        if engines:
            yield engines[0]
            return
    if choice != "host":
        if not (obstacle := private.obstacle()):
            with private.using() as engine:
                yield engine
            return
        reasons.append(obstacle)
    lines = "".join(f"\n  {reason}" for reason in reasons)
    raise HostError(f"there is no container engine to use:{lines}\n`bootgate doctor` has the fix.")


def users_engine(choice: Literal["auto", "host", "private"]) -> Engine | None:
    """The engine that `open_engine` would give, unless that is the private one."""
    return None if choice == "private" else next(iter(host.search(first_only=True)[0]), None)


@contextmanager
def running_engines() -> Iterator[list[Engine]]:
    """Every engine that may hold something of bootgate's. Nothing is downloaded."""
    engines, _ = host.search(first_only=False)
    if private.obstacle() or not private.has_leftovers():
        yield engines
        return
    with private.using() as engine:
        yield [*engines, engine]
