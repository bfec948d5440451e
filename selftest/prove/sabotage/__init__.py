"""The means of doing damage. None leaves a fault's name, or a comment, on a node."""
