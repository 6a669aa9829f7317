"""What runs inside the agent. It runs constantly, so it imports as little as it can."""
