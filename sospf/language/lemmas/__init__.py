"""Lemma files: the parser's extension to sums, arrays and quantifiers, and the statements of a file."""
