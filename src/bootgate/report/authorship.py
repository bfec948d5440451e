"""Whether bootgate wrote a file. Told by its content, which survives copies and uploads."""

import gzip
import re
import stat
import zlib
from pathlib import Path

# The last line of a text file that has no other sign.
STAMP = "<!-- written by bootgate -->"
_SIGNS = {
    ".json": r'\{\s*"format": \d+,\s*"(verdict|bootgate|revision)": ',
    ".xml": r'<\?xml [^>]*>\s*<testsuites name="bootgate',
    ".html": r"\s*<!doctype html>.*?<title>(\w+: )?bootgate\b",
    ".gz": r"evidence/[^\0]+\0",
    # How the summaries of 0.1.0 begin, which have no stamp.
    ".md": r"## \S+ (PASS|FAIL|ERROR): (Every selected test passed|The cluster or the image is"
    r"|The run could not be done|The candidate (may ship|is blocked)|No verdict on the candidate"
    r"|\d+ (passed|failed|could not run|missing)[^\n]*\n\n\| Profile \|)"
    r"|\d+ of \d+ runs passed; the last|\| What \| Measured \| Target \||\| Fault \| Result \|",
}
_HEAD_BYTES = 1024


def stamped(text: str) -> str:
    return f"{text.rstrip()}\n\n{STAMP}\n"


def is_ours(path: Path) -> bool:
    """An empty file counts, since nothing is lost with it. A link never does."""
    try:
        found = path.lstat()
        if not stat.S_ISREG(found.st_mode):
            return False
        if not found.st_size:
            return True
        with path.open("rb") as file:
            if path.suffix == ".gz":
                head, tail = gzip.GzipFile(fileobj=file).read(_HEAD_BYTES), b""
            else:
                head = file.read(_HEAD_BYTES)
                file.seek(max(0, found.st_size - 2 * len(STAMP)))
                tail = file.read()
    except (OSError, EOFError, zlib.error):
        return False
    sign = _SIGNS.get(path.suffix)
    return tail.rstrip().endswith(STAMP.encode()) or bool(
        sign and re.match(sign, head.decode(errors="replace"), re.DOTALL)
    )
