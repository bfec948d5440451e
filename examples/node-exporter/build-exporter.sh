#!/bin/sh
# Writes node-exporter.tar, an image of Debian's node exporter. It needs mmdebstrap, and no engine.
set -eu
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mmdebstrap --quiet --variant=extract --include=prometheus-node-exporter,busybox trixie "$work/all.tar"
mkdir "$work/root"
tar -xf "$work/all.tar" -C "$work/root" --wildcards \
    ./usr/bin/prometheus-node-exporter ./usr/bin/busybox './usr/lib*/ld-linux*' \
    './usr/lib/*/libc.so*' './usr/lib/*/libresolv.so*'
ln -s usr/lib usr/lib64 "$work/root"
for name in sh grep sleep wget; do ln -s busybox "$work/root/usr/bin/$name"; done
tar -cf "$work/layer.tar" -C "$work/root" --owner=0 --group=0 .

layer=$(sha256sum <"$work/layer.tar" | cut -d' ' -f1)
cat >"$work/config.json" <<END
{"os": "linux", "architecture": "$(dpkg --print-architecture)", "config": {},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$layer"]}}
END
cat >"$work/manifest.json" <<END
[{"RepoTags": ["localhost/node-exporter:debian-13"], "Config": "config.json", "Layers": ["layer.tar"]}]
END
tar -cf node-exporter.tar -C "$work" manifest.json config.json layer.tar
