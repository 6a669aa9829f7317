"""Takes in what other tools left: their settings, their history, and saved responses."""
