"""Cause known faults on real clusters, and check that the suite turns red and says why."""
