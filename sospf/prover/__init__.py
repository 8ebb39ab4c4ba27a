"""Searches for proofs, counterexamples and bounds, which the kernel then checks."""
