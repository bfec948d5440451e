"""Do one thing after another to a node, and name the one after which pods suffered."""

from collections.abc import Sequence

from bootgate.core.converge import Condition, NotConverged, converge
from bootgate.core.failure import Failure
from bootgate.workloads.node import Node

# By the namespace of a cluster's tests and the kind of deed, since a test that is repeated finds
# the harm done.
_harm: dict[tuple[str, str], NotConverged] = {}


class Witness:
    """`spared` may be false for `seconds` after each deed, such as "had run"."""

    def __init__(self, node: Node, deed: str, spared: Sequence[Condition], seconds: float) -> None:
        __tracebackhide__ = True
        self._node, self._deed, self._spared, self._seconds = node, deed, spared, seconds
        self._key = node.kit.namespace, deed
        earlier = _harm.pop(self._key, None)
        try:
            self._require()
        except NotConverged as error:
            # What is harmed already is no job's doing, unless this test has run before.
            raise earlier or error from None

    def clear(self, job: str) -> None:
        """Raise, with the job's name, unless all is well."""
        __tracebackhide__ = True
        try:
            self._require()
        except NotConverged as error:
            error.args = (f"after {job} {self._deed} on {self._node}, {error}",)
            error.failure |= Failure(nodes=(self._node.name,), job=job)
            _harm[self._key] = error
            raise

    def _require(self) -> None:
        __tracebackhide__ = True
        if self._spared:
            converge(*self._spared, timeout=self._seconds)
