"""End-to-end tests of Kubernetes cluster bootstrap."""
