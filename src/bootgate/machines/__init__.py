"""Hosts to make nodes of: how to reach them and power them. Nothing here knows Kubernetes."""
