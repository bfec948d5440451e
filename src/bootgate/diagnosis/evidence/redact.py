"""Redaction, under the name by which the collectors of evidence know it."""

from bootgate.core.redact import MASK, data, file, learn, text

__all__ = ["MASK", "data", "file", "learn", "text"]
