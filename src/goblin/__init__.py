"""Find the best pair with the fewest noisy experiments, and know when to stop."""
