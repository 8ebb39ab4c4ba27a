"""What every search shares: deadlines, the worker wrapper, results and file access."""
