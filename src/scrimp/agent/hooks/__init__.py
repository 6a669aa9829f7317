"""What the agents' hooks do. `entry` is the way in, and lists the handlers. See docs/hooks.md."""
