"""What one agent produced, compared with what the next one received."""
