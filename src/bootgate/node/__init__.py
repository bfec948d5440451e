"""One node of a cluster. Nothing here knows the API server."""
