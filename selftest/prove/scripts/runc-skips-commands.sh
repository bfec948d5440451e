# A hook's or a probe's command is swapped for one that succeeds.
if [ "$verb" = exec ] && is_probe; then
    sed -i 's|"args":\[[^]]*\]|"args":["/probe","note","idle"]|' "$process" &&
        note "another command ran in $pod"
fi
