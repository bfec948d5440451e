"""Each reader turns one kind of fact about a live node into names and values."""
