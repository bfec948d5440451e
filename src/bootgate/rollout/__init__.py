"""Move a cluster under traffic from one node image to another."""
