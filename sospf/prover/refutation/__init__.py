"""The searches for a counterexample, and for a pseudo-expectation that rules out the proofs of a degree."""
