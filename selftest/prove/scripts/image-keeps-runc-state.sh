# containerd forces a deletion when it cleans up after a shim.
mv "$(command -v runc)" /usr/local/libexec-runc
cat >/usr/sbin/runc <<'RUNC'
#!/bin/sh
for id; do :; done
case "$*" in *'delete --force'*)
    if [ -d "/run/containerd/runc/k8s.io/$id" ]; then
        /usr/local/libexec-runc --root /run/containerd/runc/k8s.io kill "$id" KILL 2>/dev/null
        echo "$id" >>/run/runc-kept
        exit 0
    fi
esac
exec /usr/local/libexec-runc "$@"
RUNC
chmod 755 /usr/sbin/runc
