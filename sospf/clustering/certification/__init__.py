"""Exact certificates about labelled data."""
