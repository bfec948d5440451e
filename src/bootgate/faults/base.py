"""A fault that lasts until it is undone."""

from collections.abc import Callable
from contextlib import ExitStack

from bootgate.core import events, scope


class Fault:
    """Make it before breaking anything: then it is undone even if the breaking is interrupted."""

    def __init__(self, name: str, node: str, undo: Callable[[], object]) -> None:
        self._stack = ExitStack()
        self._stack.enter_context(events.span("fault", name, node=node))
        self._stack.callback(undo)
        scope.defer(self.undo)

    def undo(self) -> None:
        self._stack.close()

    def __enter__(self) -> "Fault":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        # After a failure it stays until the test's clean-up, so that the evidence shows it.
        if not failure:
            self.undo()
