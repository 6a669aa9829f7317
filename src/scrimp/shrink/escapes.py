"""Terminal codes. Redaction must read through all that a filter strips, so both take these."""

#: Moves to the first column, as a carriage return does.
LINE_START = r"\x1b\[[01]?G"
#: Colour, and any other code that shows nothing and holds no text.
CODE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\(B|\]8;;(?:\x07|\x1b\\))"
