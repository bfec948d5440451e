"""Which of the actions that a wave's tests hand to `together` are one and the same.

A test whose own action was passed over would pass without the fault that it is about.
"""

import ast
import functools
import inspect
import linecache
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from bootgate.core.errors import UsageError
from bootgate.node.runtime import RuntimePod
from bootgate.node.units import Unit

_DEEPEST = 20


@dataclass(frozen=True)
class Action:
    do: Callable[[], Any]
    name: str | None = None

    def __str__(self) -> str:
        code = getattr(self.do, "__code__", None)
        place = f"the one at {code.co_filename}:{code.co_firstlineno}" if code else repr(self.do)
        return repr(self.name) if self.name else place


WAIT = Action(lambda: None)


def agreed(actions: Sequence[Action]) -> Action:
    first, *others = [action for action in actions if action is not WAIT] or [WAIT]
    for other in others:
        if first.name != other.name or not (first.name or _same(first.do, other.do)):
            raise UsageError(
                f"the tests of one wave gave `together` different actions: {first} against "
                f"{other}. Give each its own wave, as in overlap('name'), or, if they are one "
                "action, the same name, as in together(action, name='restart the kubelet')"
            )
    return first


def _same(one: Any, other: Any, depth: int = 0) -> bool:
    """False in any doubt."""
    if one is other:
        return True
    if type(one) is not type(other) or depth > _DEEPEST:
        return False
    if isinstance(one, list | tuple):
        pairs = zip(one, other, strict=False)
        return len(one) == len(other) and all(_same(a, b, depth + 1) for a, b in pairs)
    if isinstance(one, FunctionType | functools.partial | dict) or inspect.ismethod(one):
        return _same(_parts(one), _parts(other), depth + 1)
    if isinstance(one, Unit):
        return str(one) == str(other)
    if isinstance(one, RuntimePod):
        return _same(vars(one), vars(other), depth + 1)
    return (one == other) is True


def _parts(whole: Any) -> list[Any]:
    if isinstance(whole, dict):
        return list(whole.items())
    if isinstance(whole, functools.partial):
        return [whole.func, whole.args, whole.keywords]
    if inspect.ismethod(whole):
        return [whole.__func__, whole.__self__]
    captured = [cell.cell_contents for cell in whole.__closure__ or ()]
    given = [captured, whole.__defaults__, whole.__kwdefaults__]
    if not (source := _source(whole)):
        return [id(whole.__code__), *given]
    names = sorted({node.id for node in ast.walk(source) if isinstance(node, ast.Name)})
    return [ast.dump(source), [whole.__globals__.get(name) for name in names], *given]


def _source(function: FunctionType) -> ast.AST | None:
    """None if its file is gone, or its line holds several that it could be."""
    code = function.__code__
    found = [node for node in _functions(code.co_filename) if node.lineno == code.co_firstlineno]
    kind = ast.Lambda if code.co_name == "<lambda>" else ast.FunctionDef
    found = [node for node in found if isinstance(node, kind)]
    return found[0] if len(found) == 1 else None


def _functions(file: str) -> list[ast.Lambda | ast.FunctionDef]:
    linecache.checkcache(file)
    return _parse("".join(linecache.getlines(file)))


@functools.lru_cache(maxsize=32)
def _parse(source: str) -> list[ast.Lambda | ast.FunctionDef]:
    nodes = ast.walk(ast.parse(source))
    return [node for node in nodes if isinstance(node, ast.Lambda | ast.FunctionDef)]
