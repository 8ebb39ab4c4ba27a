"""Standard facts that the search matches against a goal and cites by name. Each is derived; none is an axiom."""
