"""The arithmetic and the parsing behind the standing pods and the scheduled jobs."""

import pytest

from bootgate.cluster.standing import Period, unexcused
from bootgate.faults.schedule import cron_lines


@pytest.mark.parametrize(
    ("excused", "seconds"),
    [
        ([], 10),
        ([(0, 5), (25, 30)], 10),
        ([(0, 12)], 8),
        ([(12, 14), (18, 40)], 6),
        ([(5, 16), (12, 14)], 4),
        ([(5, float("inf"))], 0),
    ],
)
def test_only_the_part_of_a_break_inside_our_own_faults_is_excused(excused, seconds):
    assert unexcused(Period(10, 20), [Period(*each) for each in excused]) == seconds


def test_cron_jobs_are_told_from_the_other_lines_of_a_table():
    table = """
# 0 0 * * * root old-job
PATH=/usr/bin:/bin
17 *\t* * *\troot\tcd / && run-parts --report /etc/cron.hourly
*/5 1-3 * jan mon root date +\\%s >/tmp/now
@daily backup save --all
@reboot root set-up
"""
    assert list(cron_lines(table)) == [("root", "date +%s >/tmp/now"), ("backup", "save --all")]
