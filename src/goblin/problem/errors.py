"""Everything that goblin raises on purpose."""


class GoblinError(ValueError):
    """A mistake in what goblin was given. The message names it and, where there is one, the remedy."""


class SpanError(GoblinError):
    """Something must be estimated that no combination of the possible measurements reveals."""


class LimitError(GoblinError):
    """The input is larger than a stated limit."""
