"""End-to-end tests of Kubernetes nodes, and a regression gate for node images."""
