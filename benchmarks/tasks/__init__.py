"""Task success with and without Leadrope, on a live model. See docs/proof.md."""
