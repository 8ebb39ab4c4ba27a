"""Proof scripts for the statements of Jia and Vempala, one module for each statement."""
