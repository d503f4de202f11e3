"""Simulated laboratories, and the loop that runs strategies in them."""
