"""The one error that is meant to be read."""


class Problem(Exception):
    """Something that the owner or the model can put right: it names the cause and the next step."""
