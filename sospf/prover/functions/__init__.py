"""Statements with roots, piecewise functions and logic: reduction to polynomial statements, and the way back."""
