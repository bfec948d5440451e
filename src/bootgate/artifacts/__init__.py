"""Programs and images: pulled, cached, or built from packages."""
