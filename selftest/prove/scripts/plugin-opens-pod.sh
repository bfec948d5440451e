# For 20 s, packets to and from the pod are let through ahead of all policy.
if [ "$CNI_COMMAND" = ADD ]; then
    address=$(inside ip -4 -o address show dev eth0 | awk '{ print $4 }')
    for end in --destination --source; do
        rule="cali-FORWARD $end $address -j ACCEPT"
        iptables -w -I $rule && note "$pod at $address" &&
            systemd-run --quiet --collect --on-active=20 iptables -w -D $rule
    done
fi
