# Docker with its containerd image store, which is what a new installation has.
exec dockerd --host unix:///bootgate/engine.sock --group "" --data-root /bootgate/data \
    --feature containerd-snapshotter=true \
    --exec-opt native.cgroupdriver=cgroupfs --cgroup-parent "$CGROUP" --shutdown-timeout 5
