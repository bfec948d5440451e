"""What the rules are given and share, and how what they saw is weighed."""
