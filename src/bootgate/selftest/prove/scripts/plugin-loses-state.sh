# flannel's state file is as a power cut leaves it.
[ "$CNI_COMMAND" != ADD ] || : >"$state"
