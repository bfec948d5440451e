"""The manual's links lead somewhere."""

import re
import sys

import pytest

from bootgate.core import paths, process

PAGES = [paths.DATA / "README.md", *sorted((paths.DATA / "docs").rglob("*.md"))]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = []
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{file}#{anchor}")
    assert not broken


def test_the_reference_is_up_to_date():
    """In a process of its own, as `make reference` writes it."""
    stale = "from selftest.reference import pages\n"
    stale += "print(*(page.name for page, text in pages().items() if page.read_text() != text))"
    said = process.run([sys.executable, "-c", stale], cwd=paths.DATA, timeout=120).stdout
    assert not said.split(), "run `make reference`"
