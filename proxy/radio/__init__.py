"""Messages between teammates: one implementation, reached by tools, HTTP and the shell."""
