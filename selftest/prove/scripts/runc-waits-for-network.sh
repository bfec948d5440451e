# Nothing starts until there is a network, hostNetwork or not.
if [ "$verb" = create ] && ! has_network; then
    refuse "network is not ready"
fi
