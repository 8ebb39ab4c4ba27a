"""The dimension-free SDP: Gram blocks over tensor monomials with free indices. docs/tensor-lemmas.md describes it.

In reading order: monomials, booleans, premises, grading, blocks, ansatz, solving, generalization, search.
"""
