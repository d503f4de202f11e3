"""Published strategies to compare against. docs/baselines.md says where each departs from its source."""
