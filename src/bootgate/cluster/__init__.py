"""A cluster: its nodes, its API and its stage; and how it is opened, kept and removed."""
