"""bootgate merge"""

import shutil
from pathlib import Path

import click

from bootgate.cli.results import Judging, NamedPath, out_option
from bootgate.core.errors import HostError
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
        for source, part in given.items():
            _copy_bundles(part, Path(source).parent, out)
        whole.bundles = [name for name in whole.bundles if (out / name).is_file()]
        files.write(whole, out)
    terminal.show(whole)
    terminal.say(f"report: {out / 'report.html'}", indent=2)
    raise SystemExit(EXIT_CODES[whole.verdict])


def _copy_bundles(part: Report, source: Path, out: Path) -> None:
    assert part.shard
    for name in part.bundles:
        file, target = (source / name).resolve(), out / merge.folder_of(part.shard.index) / name
        inside = not Path(name).is_absolute() and ".." not in Path(name).parts
        if inside and file.is_file() and file != target.resolve():
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, target)
            except OSError as error:
                raise HostError(f"cannot write {target}: {error.strerror}") from error
