"""The dashboard: one page, and the JSON that it draws."""
