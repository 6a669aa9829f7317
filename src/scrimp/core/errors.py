"""The one error that reaches users as a line of text rather than a traceback."""


class ScrimpError(Exception):
    """Its message names the cause and the remedy."""
