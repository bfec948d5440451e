"""How watchdogs are told from other jobs, and which pods stand for a shutdown's periods."""

from pathlib import Path

import pytest

from bootgate.cluster import shutdown
from bootgate.faults import watchdogs

CRITICAL = 2_000_000_000
LOOP = """
REST=${REST:-15}
sleep 2m
while :; do
    if ! curl -m "$limit" -fs http://localhost:10248/healthz; then systemctl kill kubelet; fi
    timeout 30 crictl pods || systemctl restart "$runtime"
    sleep "$REST"
done
runtime=containerd limit=10
"""


def read(daemon, text, arguments="", start=""):
    command = f"{{ path=/opt/job ; argv[]=/opt/job {arguments} ; }}"
    return watchdogs.read(daemon, "job", "job", start, command, f"{command}\n{text}")


@pytest.mark.parametrize("daemon", ["kubelet", "containerd"])
def test_a_loop_gets_its_longest_rest_and_a_round(daemon):
    found = read(daemon, LOOP)

    assert (found.heals, found.seconds) == (True, 120 + 15 + 30 + watchdogs.ROUND_SECONDS)


def test_a_script_for_both_daemons_watches_the_one_that_it_is_told_to():
    assert read("containerd", LOOP, "kubelet") is None
    assert read("kubelet", LOOP, "container-runtime") is None
    assert read("kubelet", LOOP, "kubelet").heals


def test_one_that_counts_failures_gets_as_many_rounds():
    text = 'curl -m 2 :10248 || n=$((n+1)); [ "$n" -ge 10 ] && systemctl restart kubelet; sleep 5'

    assert read("kubelet", text).seconds == 5 + 10 * (5 + 2 + watchdogs.ROUND_SECONDS)


@pytest.mark.parametrize(
    ("text", "variables", "rest"),
    [
        ('sleep "${REST:-5}"', "REST=90", 90),
        ('sleep "${REST:-5}"', 'OTHER_REST=90\nREST="2m"', 120),
        ("REST=5\n. /etc/default/job\nsleep $REST\nREST=90", "", 90),
        (": ${REST:=90}; sleep $REST", "", 90),
        ("REST=${1:-90}; sleep $REST", "", 90),
        ("REST=$1\ncurl :10248; sleep $REST", "", 60),
        ("argv[]=/opt/watch 10248 90 ; pid=700\nREST=${2:-5}; sleep $REST", "", 90),
        ('/opt/watch --rest=2m\nsleep "${1#*=}"', "", 120),
        ("/opt/watch -n 200 -r 90 >log\nr) REST=$OPTARG ;;\nsleep $REST", "", 90),
        ("/opt/watch -n 200 --rest 90\n-r|--rest)\n REST=$2; shift 2 ;;\nsleep $REST", "", 90),
        ("nohup watch 90 &\nother-watch 200\nsleep ${1:-5}", "", 90),
        ("/opt/watch 90\nREST=5; sleep $REST", "", 5),
    ],
)
def test_a_variable_counts_with_the_highest_value_that_it_is_given(text, variables, rest):
    assert watchdogs.longest(text, variables, ["/opt/watch"]) == 2 * rest + watchdogs.ROUND_SECONDS


def test_a_time_and_a_count_may_both_be_arguments():
    text = '/opt/watch 30 3\nREST=${1:-5} TRIES=${2:-1}\n[ "$n" -ge "$TRIES" ]; sleep $REST'

    assert watchdogs.longest(text, programs=["/opt/watch"]) == 30 + 3 * (
        30 + watchdogs.ROUND_SECONDS
    )


def test_one_that_only_looks_at_the_unit_need_not_notice_a_hang():
    found = read("kubelet", "systemctl is-active kubelet || systemctl restart kubelet")

    assert (found.looks, found.asks, found.heals) == (True, False, False)


@pytest.mark.parametrize(
    "text",
    [
        "crictl rmi --prune",
        "crictl ps -q || exit; pkill -f containerd-shim-stale",
        "curl -s localhost:10248/healthz >/var/lib/metrics/kubelet.prom",
    ],
)
@pytest.mark.parametrize("daemon", ["kubelet", "containerd"])
def test_other_jobs_need_heal_nothing(daemon, text):
    found = read(daemon, text, start="systemctl start job")

    assert not (found and found.heals)


@pytest.mark.parametrize(
    ("whole", "critical", "expected"),
    [("1m30s", "20s", {0: 70, CRITICAL: 20}), ("30s", "0s", {0: 30}), ("0s", "0s", {})],
)
def test_two_periods_get_a_pod_each_unless_empty(whole, critical, expected):
    settings = {"shutdownGracePeriod": whole, "shutdownGracePeriodCriticalPods": critical}
    periods = shutdown.periods_in(settings)

    assert (periods and shutdown.priorities(periods)) == expected


def test_a_period_that_no_priority_class_can_reach_gets_no_pod():
    periods = {-10: 5, 1000: 10, 1_500_000_000: 15, CRITICAL: 20, CRITICAL + 1: 25}

    assert shutdown.priorities(periods) == {-10: 5, 1000: 10, CRITICAL: 20, CRITICAL + 1000: 25}


@pytest.mark.real
@pytest.mark.long
def test_sound_watchdogs_and_a_graceful_shutdown_pass(lab):
    setup = Path(__file__).with_name("sound-daemons.sh")
    chosen = "watchdog or test_shutdown or test_enabled or other_daemons or kubelet_was_down"
    chosen += " or scheduled_jobs"

    run = lab.start("run", "--node-setup", setup, "--", "-k", chosen).exits(0)

    gaps = {each["what"] for each in run.report["not_covered"]}
    assert "lacks these abilities" not in run.output
    assert "sensors.service" in gaps
    assert "graceful node shutdown" not in gaps
