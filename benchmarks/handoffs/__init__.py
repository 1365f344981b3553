"""What a cut handoff costs, and whether Leadrope finds it. See docs/handoff-study.md."""
