"""Lean, LaTeX, HTML and plots."""
