"""The page's plots of what a node keeps."""

import re

from stored_reports import recorded

from bootgate.report import page
from bootgate.report.costs import Costs, Rounds, Series


def test_leak_is_plotted_first_and_rises_and_its_example_stays_text():
    report = recorded("plain")
    level = Series(what="links", seen=[5, 6, 7], kept=[5, 5, 5])
    rising = Series(what="mounts", seen=[1, 4, 7], kept=[1, 4, 7], leaks=True, examples=["<b>/x"])
    report.costs = Costs(churn={"deleted pods": Rounds(node="n", pods=3, series=[level, rising])})

    html = page.render(report)

    lines = re.findall(r'<polyline points="([^"]+)"', html)
    leak, other = ([float(point.split(",")[1]) for point in each.split()] for each in lines)
    assert leak[0] > leak[1] > leak[2]
    assert len(set(other)) == 1
    assert "leaks: +3" in html
    assert "&lt;b&gt;/x" in html
