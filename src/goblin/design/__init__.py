"""Optimal designs, each with a certificate of how close to optimal it is."""
