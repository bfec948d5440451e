"""Kubernetes itself: the API client, manifests, and well-known paths and ports."""
