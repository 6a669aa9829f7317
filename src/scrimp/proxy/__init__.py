"""The relay between an agent and its provider, and the launcher that puts it there."""
