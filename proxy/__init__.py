"""Everything that acts: sockets, stores, clocks and metrics."""
