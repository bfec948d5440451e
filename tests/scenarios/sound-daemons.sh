#!/bin/sh
# A sound image with watchdogs: a loop in the background for the kubelet, a timer for containerd, and one that only looks.
set -eu
cd /etc/systemd/system
mkdir -p /opt/site
cat >/opt/site/health <<'END'
answers() { curl --noproxy '*' -sf --max-time 1 http://127.0.0.1:10248/healthz >/dev/null; }
END
# Its unit lets it try for far longer than its default would.
cat >/usr/local/bin/watch-kubelet <<'END'
#!/bin/sh
. /opt/site/health
while sleep 2; do
    systemctl is-active --quiet kubelet || continue
    answers && misses=0 && continue
    [ -n "$misses" ] && misses=$((misses + 1)) && [ $misses -ge "${TRIES:-1}" ] || continue
    systemctl kill --kill-whom=main kubelet
    misses=
done
END
echo TRIES=30 >/etc/default/watching
# It has no #! line, so flock hands it to sh.
cat >/usr/local/bin/watch-runtime <<'END'
if timeout 5 crictl version >/dev/null; then rm -f /run/misses; else echo >>/run/misses; fi
[ "$(cat /run/misses 2>&- | wc -l)" -ge 2 ] || exit 0
rm /run/misses
systemctl restart containerd
END
printf '#!/bin/sh\nnohup watch-kubelet >/dev/null 2>&1 &\n' >/usr/local/bin/start-watching
chmod +x /usr/local/bin/*watch*
printf '[Service]\nType=oneshot\nRemainAfterExit=yes\nEnvironmentFile=/etc/default/watching\nExecStart=sh -c "cd /usr/local/bin; ./start-watching"\n[Install]\nWantedBy=multi-user.target\n' >watch-kubelet.service
printf '[Service]\nType=oneshot\nExecStart=flock -n /run/watch.lock watch-runtime\n' >watch-runtime.service
printf '[Service]\nType=oneshot\nExecStart=sh -c "systemctl is-active kubelet || systemctl start kubelet"\n' >revive.service
for name in watch-runtime revive; do
    printf '[Timer]\nOnActiveSec=1h\nOnUnitActiveSec=1h\n[Install]\nWantedBy=timers.target\n' >$name.timer
done
systemctl --quiet enable watch-kubelet.service watch-runtime.timer revive.timer
# systemd itself starts a stopped daemon, and a health check fails until the node has joined.
mkdir -p multi-user.target.d
printf '[Unit]\nUpholds=containerd.service kubelet.service\n' >multi-user.target.d/uphold.conf
printf '[Service]\nType=oneshot\nExecStart=test -e /etc/kubernetes/kubelet.conf\n' >joined.service
printf '[Timer]\nOnActiveSec=0\nAccuracySec=1ms\nOnUnitActiveSec=1h\n[Install]\nWantedBy=timers.target\n' >joined.timer
systemctl --quiet enable joined.timer
# It logs through a second process, which systemd ends before it has said what it lacks.
cat >/usr/local/bin/needs-a-device <<'END'
#!/bin/sh
(sleep 1; echo 'cannot open /dev/ipmi0: No such file or directory') &
exit 1
END
chmod +x /usr/local/bin/needs-a-device
printf '[Service]\nExecStart=/usr/local/bin/needs-a-device\n[Install]\nWantedBy=multi-user.target\n' >sensors.service
systemctl --quiet enable sensors.service
# A weekly job removes all images, pinned or not, and leaves it to the node to pull them again.
printf '[Service]\nType=oneshot\nExecStart=sh -c "crictl rmi --all"\n' >empty-images.service
printf '[Timer]\nOnActiveSec=1w\n[Install]\nWantedBy=timers.target\n' >empty-images.timer
systemctl --quiet enable empty-images.timer
# A graceful shutdown, with time for two kinds of pod. Unused images go, as on a full disk.
mkdir -p /etc/kubelet.d
cat >/etc/kubelet.d/50-shutdown.conf <<'END'
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
shutdownGracePeriod: 20s
shutdownGracePeriodCriticalPods: 8s
imageGCHighThresholdPercent: 2
imageGCLowThresholdPercent: 1
imageMinimumGCAge: 1s
END
echo KUBELET_EXTRA_ARGS=--config-dir=/etc/kubelet.d >/etc/default/kubelet
