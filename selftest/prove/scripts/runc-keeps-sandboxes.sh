# With no network, a sandbox cannot be torn down.
if [ "$verb $kind" = "kill sandbox" ] && ! has_network; then
    refuse "cni config uninitialized"
fi
