"""The user's manifests, kustomize folders and Helm charts: render, install and judge them."""
