"""Passes that select, shrink and scale the blocks of a relaxation."""
