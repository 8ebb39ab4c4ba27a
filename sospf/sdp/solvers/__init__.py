"""The SDP solvers, and the adapters for external ones."""
