"""From a floating-point SDP solution to an exact one, and from that to a kernel theorem."""
