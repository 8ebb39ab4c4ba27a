"""Exact solutions of Gram programs that have no positive definite solution."""
