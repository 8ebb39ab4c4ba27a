"""The block SDP and its solvers. Everything here is floating point, and proves nothing."""
