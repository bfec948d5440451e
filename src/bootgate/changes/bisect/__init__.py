"""Find, by booting hybrids of two images, the changes that cause a failure."""
