"""How fast and how steady bootgate itself is."""
