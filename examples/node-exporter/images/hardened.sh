#!/bin/sh
# Only root may enter the folder, and the exporter does not run as root.
echo 'd /run/node-metrics 0700 root root' >/etc/tmpfiles.d/node-metrics.conf
