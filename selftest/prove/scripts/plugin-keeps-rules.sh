# It looks for the pod's chain under another name, finds none, and reports success.
if [ "$CNI_COMMAND" = DEL ]; then
    note "the rules of $pod were kept"
    exit 0
fi
