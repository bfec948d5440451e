#!/usr/bin/env bash
# The action's one command. Its inputs arrive in the environment, so that they stay text.
set -euo pipefail

refuse() { echo "bootgate: $1" >&2; exit 2; }
add() { [ -z "$2" ] || flags+=("--$1=$2"); }
switch() {
    case ${2,,} in
        true) flags+=("--$1") ;;
        false | "") ;;
        *) refuse "the input $1 is true or false, not $2" ;;
    esac
}

# Only checked here, since publish.sh acts on it.
(switch upload-evidence "${UPLOAD_EVIDENCE:-}")

# A stored report or a shard of a smaller suite must not pass for the one that is meant.
grep -qsiE '^[^[:alnum:][:space:]#]*suite *: *[^[:space:]#]' bootgate.yaml || : "${SUITE:=full}"

flags=("--out=$OUT")
add profile "${PROFILE:-}"
add suite "${SUITE:-}"
add jobs "${JOBS:-}"
add timeout-scale "${TIMEOUT_SCALE:-}"
add deadline "${DEADLINE:-}"
switch fail-fast "${FAIL_FAST:-}"
while read -r path; do add tests "${path%$'\r'}"; done <<<"${TESTS:-}"

if [ -n "${SHARD:-}" ]; then
    [ -z "${SHARDS:-}${BASELINE:-}${WAIVERS:-}" ] && [[ ${ROLLOUT:-}${BISECT:-} != *[Tt]rue* ]] ||
        refuse "with shard, give shards, baseline, waivers, rollout and bisect to the last job"
    # A failed test is for the gate to judge, which knows the waivers.
    "$BOOTGATE" run "--image=$CANDIDATE" "--shard=$SHARD" "${flags[@]}" ||
        { code=$?; [ "$code" = 1 ] || exit "$code"; }
    exit 0
fi

if [ -n "${SHARDS:-}" ]; then
    [ -z "${CANDIDATE:-}" ] || refuse "with shards, the candidate is what they ran; leave it out"
    [[ $SHARDS =~ ^[1-9][0-9]{0,2}$ ]] || refuse "the input shards is a number, not $SHARDS"
    parts=()
    for index in $(seq "$SHARDS"); do parts+=("$DOWNLOADS/$ARTIFACT-shard-$index"); done
    # A lone artifact is downloaded into the folder itself.
    [ "$SHARDS" != 1 ] || parts=("$DOWNLOADS")
    CANDIDATE=$DOWNLOADS/merged
    "$BOOTGATE" merge "${parts[@]}" "--out=$CANDIDATE" || { code=$?; [ "$code" = 1 ] || exit "$code"; }
fi

add baseline "${BASELINE:-}"
add waivers "${WAIVERS:-}"
switch rollout "${ROLLOUT:-}"
switch bisect "${BISECT:-}"
exec "$BOOTGATE" gate "--candidate=${CANDIDATE:-}" "${flags[@]}"
