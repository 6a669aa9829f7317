"""Changes that can be proved: experiments, tuning, and checks of what scrimp has kept."""
