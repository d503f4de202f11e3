"""The loop that elimination strategies share: a pilot, then phases of halving width."""
