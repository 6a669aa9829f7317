"""Providers and their models as data: calling one, choosing one, and keeping prices current."""
