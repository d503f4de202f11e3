"""A screen as its user runs it: plates out, results in, a verdict."""
