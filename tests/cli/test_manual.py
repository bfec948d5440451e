"""The manual's links lead somewhere."""

import re

import pytest

from bootgate.core import paths
from selftest import reference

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
    written = {page: page.read_text() for page in reference.FOLDER.iterdir()}
    assert written == reference.pages(), "run `make reference`"
