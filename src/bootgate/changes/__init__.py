"""What differs between two node images, and which of it causes a failure."""
