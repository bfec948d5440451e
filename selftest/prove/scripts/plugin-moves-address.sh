# The pod ends up with another address than the one that is reported.
if [ "$CNI_COMMAND" = ADD ]; then
    inside ip -4 address flush dev eth0 && inside ip address add 10.250.0.2/24 dev eth0 &&
        note "$pod has 10.250.0.2"
fi
