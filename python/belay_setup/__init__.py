"""`belay setup` and `belay doctor`. They need only Python's standard library."""
