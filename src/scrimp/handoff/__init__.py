"""Task state, validations, handoffs and restart packets. See docs/handoff.md."""
