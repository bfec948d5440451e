# Puts a machine on the cluster's network, unless cloud-init has. What it writes outlasts a reboot.
# Arguments: the node's name, the link's MAC, its ADDRESS/PREFIX, and the gateway; for IPv6,
# those two again.
set -eu
name=$1 mac=$2 address=$3 gateway=$4 address6=${5-} gateway6=${6-}

ip -4 -o address show | grep -qF " $address " && exit
link=$(basename "$(dirname "$(grep -lx "$mac" /sys/class/net/*/address)")")

echo "$name" >/etc/hostname
echo "$name" >/proc/sys/kernel/hostname
echo "127.0.1.1 $name" >>/etc/hosts

if systemctl is-active --quiet NetworkManager; then
    nmcli connection add type ethernet con-name bootgate ifname "$link" ipv4.method manual \
        ipv4.addresses "$address" ipv4.gateway "$gateway" ipv4.dns "${address%/*}" \
        ${address6:+ipv6.method manual ipv6.addresses "$address6" ipv6.gateway "$gateway6"} \
        connection.autoconnect-priority 999 >/dev/null
    nmcli connection up bootgate >/dev/null
elif systemctl is-active --quiet systemd-networkd; then
    printf '[Match]\nName=%s\n[Network]\nAddress=%s\nGateway=%s\nDNS=%s\n' \
        "$link" "$address" "$gateway" "${address%/*}" >/etc/systemd/network/00-bootgate.network
    [ -z "$address6" ] || printf 'Address=%s\nGateway=%s\n' "$address6" "$gateway6" \
        >>/etc/systemd/network/00-bootgate.network
    chmod 644 /etc/systemd/network/00-bootgate.network
    systemctl restart systemd-networkd
else
    ip=$(command -v ip)
    cat >/etc/systemd/system/bootgate-network.service <<UNIT
[Unit]
Before=network.target
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=$ip link set $link up
ExecStart=$ip address replace $address dev $link
ExecStart=$ip route replace default via $gateway dev $link
${address6:+ExecStart=$ip address replace $address6 dev $link nodad}
${address6:+ExecStart=$ip route replace default via $gateway6 dev $link}
[Install]
WantedBy=multi-user.target
UNIT
    systemctl enable --quiet --now bootgate-network.service
fi
grep -qs '^nameserver' /etc/resolv.conf || echo "nameserver ${address%/*}" >>/etc/resolv.conf
echo joined
