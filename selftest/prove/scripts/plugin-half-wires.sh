# A static pod, whose UID has no dashes, is left with no way off its node until it is killed.
if [ "$CNI_COMMAND" = ADD ] && [ "$uid" = "${uid#*-}" ] && is_first "$uid"; then
    inside ip route show | grep ' via ' | while read -r target _; do
        inside ip route del "$target"
    done
    note "$pod has only $(inside ip route show | cut -d ' ' -f 1 | xargs)"
fi
