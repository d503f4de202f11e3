"""What to measure next and when to stop: the protocol, and a module for each algorithm."""
