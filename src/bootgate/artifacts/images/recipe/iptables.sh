#!/bin/sh
# Stands in for iptables in a pod image until first used, then points every name at the back end
# that holds the node's rules.
rules() {
    "xtables-$1-multi" iptables-save 2>/dev/null | grep -c "$2"
}

backend=nft
for sign in '^:KUBE-\(IPTABLES-HINT\|KUBELET-CANARY\)' '^-A '; do
    [ "$(rules nft "$sign")" -gt 0 ] && break
    [ "$(rules legacy "$sign")" -gt 0 ] && backend=legacy && break
done

for name in iptables ip6tables; do
    for suffix in "" -save -restore; do
        # By rename, since another call may be starting at this moment.
        ln -s "xtables-$backend-multi" "/usr/sbin/.$$" && mv -f "/usr/sbin/.$$" "/usr/sbin/$name$suffix"
    done
done 2>/dev/null
exec "xtables-$backend-multi" "${0##*/}" "$@"
