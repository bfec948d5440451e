# The bridge does not send a pod's packets back to it.
if [ "$CNI_COMMAND" = ADD ]; then
    peer=$(inside ip -o link show eth0 | sed 's/.*@if\([0-9]*\):.*/\1/')
    port=$(ip -o link | sed -n "s/^$peer: \([^@]*\)@.*/\1/p")
    bridge link set dev "$port" hairpin off && note "$port of $pod"
fi
