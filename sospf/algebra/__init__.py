"""Exact and floating-point algebra on polynomials, rationals and integer matrices."""
