"""What each agent loads from a repository, and what is wrong with it. See docs/audit.md."""
