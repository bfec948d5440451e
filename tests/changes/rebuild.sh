# A month's rebuild. MONTH=1 and MONTH=2 differ by 200 harmless changes: 10 packages that dpkg
# upgrades, and 190 files, some of them beside the kubelet's and containerd's own.
set -eu
put() { mkdir -p "$(dirname "$1")" && printf "$2" >"$1"; }
for n in $(seq 10); do
    root=/tmp/site-tool$n
    put $root/DEBIAN/control "Package: site-tool$n\nVersion: 1.$MONTH\nArchitecture: all\nMaintainer: site\nDescription: a tool\n"
    put $root/usr/bin/site-tool$n "#!/bin/sh\necho 1.$MONTH\n"
    put $root/etc/site-tool$n.conf "level = $MONTH\n"
    put $root/usr/lib/site-tool$n/lib.so.1 "\\0$MONTH"
    put $root/usr/share/doc/site-tool$n/changelog "1.$MONTH\n"
    dpkg-deb --build $root $root.deb >/dev/null
done
dpkg --force-unsafe-io --install /tmp/site-tool*.deb >/dev/null
rm -r /tmp/site-tool*
for n in $(seq 60); do put /usr/share/site/data$n.txt "record $n of month $MONTH\n"; done
for n in $(seq 60); do put /etc/site/app$n.conf "retries = $MONTH\n"; done
for n in $(seq 20); do put /opt/site/month$MONTH/tool$n "#!/bin/sh\nexit 0\n"; done
for n in $(seq 15); do put /etc/profile.d/site$n.sh "export SITE$n=$MONTH\n"; done
for n in $(seq 4); do
    put /etc/sysctl.d/60-site$n.conf "net.ipv4.tcp_fin_timeout = $((30 + MONTH))\n"
    put /etc/systemd/system/site$n.service "[Service]\nType=oneshot\nExecStart=/bin/echo $MONTH\n"
done
for n in $(seq 5); do put /usr/local/bin/site$n "#!/bin/sh\n" && chmod $((747 + 4 * MONTH)) /usr/local/bin/site$n; done
for unit in kubelet containerd; do
    put /etc/systemd/system/$unit.service.d/15-site.conf "[Service]\nEnvironment=SITE_BUILD=$MONTH\n"
done
