"""A conversation, free of any wire format: its messages, and the steps that they make up."""
