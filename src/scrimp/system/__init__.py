"""Folders, files and processes."""
