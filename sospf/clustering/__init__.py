"""Robust clustering of Gaussian mixtures from compiled relaxations."""
