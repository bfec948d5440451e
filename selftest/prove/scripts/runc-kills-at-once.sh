# SIGTERM becomes SIGKILL.
if [ "$verb $before" = "kill 15" ] && is_probe; then
    note "SIGKILL for SIGTERM to $pod"
    for word; do
        shift
        [ "$word" != 15 ] || word=9
        set -- "$@" "$word"
    done
fi
