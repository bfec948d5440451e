"""A cluster that bootgate did not make, in which it tests one node and disturbs nothing else."""
