"""Shows where an AI coding agent's money goes, and cuts the bill."""

__version__ = "0.1.0"
