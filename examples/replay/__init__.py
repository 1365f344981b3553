"""A recorded session, for a first `leadrope replay`."""
