"""Text and SymPy in, text out, and the modelling language."""
