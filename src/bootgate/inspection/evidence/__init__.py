"""Collect and redact facts, live probes among them, into a bundle. Nothing here knows causes."""
