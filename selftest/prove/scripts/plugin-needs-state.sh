# Tear-down fails without flannel's state file. A second tear-down, which has no namespace, may.
if [ "$CNI_COMMAND" = DEL ] && [ -n "$CNI_NETNS" ] && [ ! -e "$state" ]; then
    note "$pod: open $state: no such file or directory"
    echo "{\"code\":999,\"msg\":\"open $state: no such file or directory\"}"
    exit 1
fi
