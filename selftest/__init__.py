"""bootgate's tests of itself: that it catches known faults, and how fast and steady it is."""
