#!/bin/sh
# The image in production: each boot makes the folder for the nodes' own metrics.
echo 'd /run/node-metrics 0755 root root' >/etc/tmpfiles.d/node-metrics.conf
