"""Relaxations derived from proofs: only the constraints that a proof uses, with soundness and completeness."""
