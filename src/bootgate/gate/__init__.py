"""May this image ship? Two runs, and a pure comparison of their reports."""
