"""What is read from a node that also runs other people's workloads, and what is made of it."""
