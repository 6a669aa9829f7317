"""Checks an installation. Each check must work while everything else is broken."""
