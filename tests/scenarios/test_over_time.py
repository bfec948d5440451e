"""The arithmetic and the parsing behind the standing pods and the scheduled jobs."""

import pytest

from bootgate.cluster import cron
from bootgate.cluster.standing import Period, unexcused
from bootgate.core import process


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


def jobs(table, path="/etc/cron.d/site"):
    return list(cron.parse(path, f"{table}\n", {"PATH": "/usr/bin:/bin"}))


def test_cron_jobs_are_told_from_the_other_lines_of_a_table():
    table = """
# 0 0 * * * root old-job
MAILTO=""
17 *\t* * *\troot\tcd / && run-parts /opt/jobs
*/5 1-3 * jan mon root date +\\%s >/tmp/now
@daily backup A=1 save --all
@reboot root set-up
"""
    assert [(job.name, job.user, job.command) for job in jobs(table)] == [
        ("/etc/cron.d/site:4", "root", "cd / && run-parts /opt/jobs"),
        ("/etc/cron.d/site:5", "root", "date +%s >/tmp/now"),
        ("/etc/cron.d/site:6", "backup", "A=1 save --all"),
    ]


def test_setting_holds_for_the_lines_below_it_and_is_not_expanded():
    early, late = jobs("@daily root a\nPATH = '/opt/x:$PATH' \nSHELL=/bin/bash\n@daily root b\n")

    assert early.environment == {"PATH": "/usr/bin:/bin"}
    assert late.environment == {"PATH": "/opt/x:$PATH", "SHELL": "/bin/bash"}


def test_percent_sign_starts_the_input():
    (job,) = jobs("@daily root xargs rm%/a%/b\\%")

    assert (job.command, job.stdin) == ("xargs rm", "/a\n/b%\n")


@pytest.mark.parametrize(
    ("path", "line", "user"),
    [
        ("/var/spool/cron/crontabs/ops", "0 3 * * * tidy -v", "ops"),
        ("/etc/anacrontab", "7\t10\tweekly.tidy\ttidy -v", "root"),
        ("/etc/anacrontab", "@monthly 15 tidy tidy -v", "root"),
    ],
)
def test_other_tables_name_no_user(path, line, user):
    assert [(job.user, job.command, job.flaw) for job in jobs(line, path)] == [
        (user, "tidy -v", "")
    ]


@pytest.mark.parametrize("rest", ["/usr/bin/tidy --all", "tidy"])
def test_system_job_without_a_user_can_never_run(rest):
    assert [job.flaw for job in jobs(f"0 3 * * * {rest}")] == ["it names no user"]


# As `crontab -n` of Debian 13 takes them.
@pytest.mark.parametrize(
    ("times", "flaw"),
    [
        *((each, "") for each in ("*/90 * * * *", "0 0 * JAN,feb 7", "0 0 * * sat-sun")),
        *((each, "") for each in ("0 0 * * 5#2", "@midnight", "0 0 29 2 *", "0 0 31 4 mon")),
        *((f"{each} * * * *", "its minute") for each in ("5/10", "*/0", "0-60/5", "1,,2", "~")),
        *((f"0 0 * * {each}", "its day of the week") for each in ("monday", "8", "?", "5L")),
        *((each, "never comes") for each in ("5-1 * * * *", "0 0 30 2 *")),
        ("0 0 0 * *", "its day of the month"),
        ("@Daily", "no such period"),
    ],
)
def test_times_that_debians_cron_refuses_or_never_reaches(times, flaw):
    (job,) = cron.parse("/etc/cron.d/site", f"{times} root true\n", {}, strict=True)

    assert flaw in job.flaw
    assert bool(flaw) == bool(job.flaw)


@pytest.mark.parametrize("times", ["~ * * * *", "0~30 1 * * *", "-0 0 * * *"])
def test_cronie_knows_more_ways_to_write_a_time(times):
    assert [job.flaw for job in jobs(f"{times} root true")] == [""]


@pytest.mark.parametrize(
    ("daemon", "heading", "flaw"),
    [
        ("debian", "644 0 1 /etc/cron.d/site.cron", "its name"),
        ("cronie", "644 0 1 /etc/cron.d/site.cron", ""),
        ("debian", "644 0 2 /etc/cron.d/site", "hard link"),
        ("debian", "644 1000 1 /etc/cron.d/site", "others than root"),
        ("debian", "644 0 1 /var/spool/cron/crontabs/root", "0600"),
        ("debian", "600 0 1 /var/spool/cron/root", "from /var/spool/cron/crontabs"),
        ("cronie", "600 0 1 /var/spool/cron/root", ""),
        ("debian", "755 0 1 /etc/cron.d/site", ""),
        ("cronie", "755 0 1 /etc/cron.d/site", "mode 0755"),
        ("cronie", "664 0 1 /var/spool/cron/root", "mode 0664"),
        ("cronie", "644 0 1 /var/spool/cron/root", ""),
        ("none", "644 0 1 /etc/cron.d/site", "no cron daemon"),
    ],
)
def test_tables_that_cron_passes_over(daemon, heading, flaw):
    (job,) = cron.in_files(daemon, [f"{heading}\n@daily root true\n"])

    assert flaw in job.flaw
    assert bool(flaw) == bool(job.flaw)


@pytest.mark.parametrize(
    ("command", "is_a_job"),
    [
        ("/etc/cron.daily/tidy", False),
        ("nice '/etc/cron.daily/tidy' --all; true", False),
        ("/etc/cron.daily/tidy-logs", True),
        ("/etc/cron.daily/tidy.sh", True),
    ],
)
def test_script_is_left_only_to_a_job_that_calls_that_very_script(command, is_a_job):
    table = f"@daily root run-parts /etc/cron.daily\n@hourly root {command}\n"
    files = [f"644 0 1 /etc/crontab\n{table}", "755 0 1 /etc/cron.daily/tidy\n#!/b"]

    names = [job.name for job in cron.in_files("debian", files)]

    assert ("/etc/cron.daily/tidy" in names) == is_a_job


@pytest.mark.parametrize(("crond_is_in", "flaw"), [("pod", ""), ("node", "from /var/spool/cron")])
def test_cron_in_a_pod_is_not_the_nodes(tmp_path, crond_is_in, flaw):
    for pid, namespace in {"self": "node", "7": "node", "8": crond_is_in}.items():
        (tmp_path / namespace).touch()
        (tmp_path / f"proc/{pid}/ns").mkdir(parents=True)
        (tmp_path / f"proc/{pid}/ns/pid").symlink_to(tmp_path / namespace)
    table = tmp_path / "var/spool/cron/crontabs/root"
    table.parent.mkdir(parents=True)
    table.write_text("@daily true\n")
    table.chmod(0o600)
    programs = """systemctl() { false; }
    pgrep() { case $2 in cron) echo 7 ;; crond) echo 8 ;; *) false ;; esac; }
    """

    def run(script, *words, **options):
        for folder in ("/proc/", "/etc/", "/var/"):
            script = script.replace(folder, f"{tmp_path}{folder}")
        script = f"({programs}{script}\n) | sed 's|{tmp_path}||'"
        return process.run(["sh", "-c", script, "sh", *words], timeout=30, **options)

    (job,) = cron.jobs(run)

    assert flaw in job.flaw
    assert bool(flaw) == bool(job.flaw)
