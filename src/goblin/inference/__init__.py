"""From results to estimates and confidence statements."""
