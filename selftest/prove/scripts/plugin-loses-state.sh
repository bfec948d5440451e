# flannel's state file is as a power cut leaves it.
[ "$CNI_COMMAND" != ADD ] || : >"$state"
# Tear-down then fails, as it did in flannel's plugin until that learnt to pass over such a file.
if [ "$CNI_COMMAND" = DEL ] && [ -e "$state" ] && [ ! -s "$state" ]; then
    echo '{"code":999,"msg":"failed to parse netconf: unexpected end of JSON input"}'
    exit 1
fi
