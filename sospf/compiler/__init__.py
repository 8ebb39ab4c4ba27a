"""Passes from a polynomial system to an SDP and back."""
