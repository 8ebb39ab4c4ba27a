"""Timings and accuracy figures; see docs/performance.md."""
