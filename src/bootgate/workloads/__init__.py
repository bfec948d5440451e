"""Pods that send real traffic and say who answered. Nothing here knows what is expected."""
