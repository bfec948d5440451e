# Policy's chains are emptied, as by a clean-up script that knows too little.
iptables-save -t filter | sed -n 's/^:\(KUBE-POD-FW-[^ ]*\).*/\1/p' | while read -r chain; do
    iptables -w -F "$chain" && iptables -w -A "$chain" -j ACCEPT && note "emptied $chain"
done
