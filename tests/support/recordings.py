"""Evidence from real runs, kept as text: each file follows a line of `==> its name`."""

import json
from pathlib import Path

from bootgate.inspection.bundle import INDEX, About, Bundle, migrations

FOLDER = Path(__file__).parents[1] / "inspection/recorded"
_MARK = "\n==> "


def names(pattern="*"):
    return sorted(path.stem for path in FOLDER.glob(f"{pattern}.txt"))


def load(name):
    parts = (FOLDER / f"{name}.txt").read_text().split(_MARK)[1:]
    files = dict(part.partition("\n")[::2] for part in parts)
    return Bundle(About.model_validate_json(files.pop(INDEX)), migrations.upgrade(files))


def save(name, bundle):
    files = {INDEX: bundle.about.model_dump_json(), **dict(sorted(bundle.files.items()))}
    text = "".join(f"{_MARK}{path}\n{content}" for path, content in files.items())
    (FOLDER / f"{name}.txt").write_text(f"Written by record.py.{text}")


def edit_json(bundle, path, change):
    content = json.loads(bundle.files[path])
    change(content)
    bundle.files[path] = json.dumps(content)
