"""What the commands that write a results folder share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from bootgate.report import folder

F = TypeVar("F", bound=Callable[..., Any])
# With one of these, ours or pytest's, a command only shows something.
ONLY_SHOW = {"--help", "-h", "--markers", "--print-rbac"}
ONLY_SHOW |= {"--collect-only", "--collectonly", "--co", "--fixtures", "--fixtures-per-test"}


class NamedPath(click.Path):
    """An empty value, as from an unset variable, would mean the current folder."""

    def __init__(self, *, file_okay: bool = True) -> None:
        super().__init__(file_okay=file_okay, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not str(value).strip():
            self.fail("it is empty", param, ctx)
        return super().convert(value, param, ctx)


def file_option(*names: str, **given: Any) -> Callable[[F], F]:
    return click.option(*names, type=NamedPath(), metavar="FILE", **given)


def waivers_option(meaning: str) -> Callable[[F], F]:
    return file_option("--waivers", "waiver_file", help=meaning)


def out_option(default: str | None, meaning: str) -> Callable[[F], F]:
    """With no default, it is required."""
    given: dict[str, Any] = {"default": default} if default else {"required": True}
    return click.option(
        "--out", type=NamedPath(file_okay=False), show_default=True, help=meaning, **given
    )


class Judging(click.Command):
    """Withdraws the verdict in --out first of all, so that none outlives a refusal or a crash."""

    def __init__(self, *args: Any, writes: Sequence[str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._writes = writes

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not (ctx.resilient_parsing or ONLY_SHOW & {*args}):
            self._withdraw(args)
        return super().parse_args(ctx, args)

    def _withdraw(self, args: Sequence[str]) -> None:
        """The arguments may not parse, so any word counts as an input that must be spared."""
        out = next(param.default for param in self.params if param.name == "out")
        own = args[: args.index("--")] if "--" in args else args
        words = iter(part for w in own for part in (w.split("=", 1) if w[:2] == "--" else [w]))
        inputs = []
        for word in words:
            if word == "--out":
                out = next(words, "")
            else:
                inputs += [Path(word), Path(word, "report.json")]
        if isinstance(out, str) and out.strip():
            folder.withdraw(Path(out), self._writes, inputs)
