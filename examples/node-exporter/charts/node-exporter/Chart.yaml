apiVersion: v2
name: node-exporter
description: Prometheus's node exporter, as Debian builds it
version: 1.0.0
