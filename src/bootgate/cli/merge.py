"""bootgate merge"""

import glob
import shutil
from collections.abc import Iterator
from pathlib import Path

import click

from bootgate.cli.results import Judging, NamedPath, out_option
from bootgate.report import files, folder, terminal
from bootgate.report.model import EXIT_CODES, Report
from bootgate.runner import merge


@click.command("merge", cls=Judging, writes=folder.REPORTS)
@click.argument("places", nargs=-1, required=True, metavar="DIR...", type=NamedPath())
@out_option("results", "Where the one report goes.")
def command(places: tuple[Path, ...], out: Path) -> None:
    """Make one report of the shards of a run.

    Each DIR holds the results of one `bootgate run --shard I/N`.
    """
    sources = [files.locate(place) for place in places]
    with folder.claimed(out, folder.REPORTS, sources):
        given = {str(source): files.read(source) for source in sources}
        whole = merge.shards(given)
        bundles = dict(pair for each in given.items() for pair in _bundles(*each))
        folder.clear(out, [glob.escape(name) for name in bundles], [*sources, *bundles.values()])
        for name, file in bundles.items():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, out / name)
        whole.bundles = sorted(bundles)
        files.write(whole, out)
    terminal.show(whole)
    terminal.say(f"report: {out / 'report.html'}", indent=2)
    raise SystemExit(EXIT_CODES[whole.verdict])


def _bundles(source: str, part: Report) -> Iterator[tuple[str, Path]]:
    """Each under the name of its copy. The shards' own folders may lie in --out, by any name."""
    assert part.shard
    for name in map(Path, part.bundles):
        file = Path(source).parent / name
        if not name.is_absolute() and ".." not in name.parts and file.is_file():
            yield f"merged-evidence/{merge.folder_of(part.shard.index)}/{name}", file
