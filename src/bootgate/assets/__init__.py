"""Get tools and images, verify them, and cache them by content."""
