"""Points and labels from CSV, TSV, .xlsx and .npy files and from DataFrames. See docs/tables.md."""
