"""Plays the ledger's history through the planner and a model of the provider's cache."""
