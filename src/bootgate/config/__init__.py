"""What the user asked for: profiles, users' files and version pins."""
