"""Checks, evidence and diagnosis, put to work on a live cluster by the plugin and the commands."""
