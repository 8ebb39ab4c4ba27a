"""Exact branch and bound with Bernstein coefficients, which proves or refutes statements in few variables."""
