"""What a cut handoff costs, and whether Leadrope finds it. See docs/handoffs.md."""
