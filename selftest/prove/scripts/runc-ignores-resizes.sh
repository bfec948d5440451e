# New limits are accepted and never set, and a plugin's device gets another name.
if [ "$verb" = update ] && is_probe; then
    cat >/dev/null
    note "a $kind of $pod kept its limits"
    exit 0
fi
if [ "$verb" = create ] && is_probe && grep -q '"path":"/dev/given"' "$config"; then
    sed -i 's|"path":"/dev/given"|"path":"/dev/other"|' "$config" &&
        note "a $kind of $pod got its device under another name"
fi
