"""Paths and ports that are the same on every node."""

API_PORT = 6443
CONTAINERD_SOCKET = "/run/containerd/containerd.sock"
