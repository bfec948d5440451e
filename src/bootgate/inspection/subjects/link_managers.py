"""Which links systemd-networkd or NetworkManager has taken charge of."""

from bootgate.inspection.subject import Reading, Subject

# Both keep a file for each link, named by its index.
_MANAGED = r"""
for link in /sys/class/net/*/; do
    read -r index <"${link}ifindex" || continue
    name=${link%/}; name=${name##*/}
    state=/run/systemd/netif/links/$index
    if grep -qs ^ADMIN_STATE=configur $state; then
        echo "$name systemd-networkd $(sed -n s/^NETWORK_FILE=//p $state)"
    elif grep -qs '^managed=true' /run/NetworkManager/devices/$index; then
        echo "$name NetworkManager"
    fi
done 2>/dev/null; true
"""


class LinkManagers(Subject):
    READINGS = (Reading("net/managed.txt", _MANAGED),)

    @property
    def managed(self) -> dict[str, tuple[str, str]]:
        """By link, its manager, and the file that matched it if that is known."""
        return {link: (manager, file) for link, manager, file in self.rows("net/managed.txt", 3)}
