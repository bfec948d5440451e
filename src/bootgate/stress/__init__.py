"""Wear a node with many pods, leave it idle, or make it run short, and measure what it does."""
