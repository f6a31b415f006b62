"""Keeps track of what is on the shelves, and of what to buy."""
