"""One run of a suite: its plan, its cluster, its results, and who is to blame."""
