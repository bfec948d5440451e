# Volumes lose their options and their groups, a Secret is pinned, and some mounts go astray.
if [ "$verb $kind" = "create container" ] && is_probe; then
    sed -i -E \
        -e 's/"rbind"/&,"noexec"/g' \
        -e 's/"rprivate","ro"/"rprivate","rw"/g' \
        -e 's/"rslave"/"rprivate"/g' \
        -e 's/"additionalGids":/"unused":/' \
        -e 's|~secret/secret"|~secret/secret/..data"|' \
        -e 's#"destination":"/(var/run/secrets|var/log/containers|pod-resources)#&-old#g' "$config" &&
        note "a container of $pod got other mounts"
fi
