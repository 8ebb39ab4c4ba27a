"""Export of certificates as standalone Lean 4 files."""
