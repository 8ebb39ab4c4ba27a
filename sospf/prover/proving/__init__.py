"""The proof search: which identities to try, in which order, and on which form of the statement."""
