"""Local minimisation, and rational points on varieties."""
