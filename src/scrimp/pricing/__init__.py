"""Rates for a model on a date, and what usage costs at those rates."""
