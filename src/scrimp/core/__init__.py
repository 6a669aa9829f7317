"""The records that every other layer speaks."""
