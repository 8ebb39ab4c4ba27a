"""Nesterov-Todd scaling of stacks of equal-sized blocks, shared by both interior-point loops."""

import numpy as np

from sospf.algebra.arrays import FloatArray


def compute_scaling(primal: FloatArray, dual: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return G and the spectrum with G⁻¹·primal·G⁻ᵀ = Gᵀ·dual·G = diag(spectrum), for each block."""
    lower = np.linalg.cholesky(primal)
    squares, vectors = np.linalg.eigh(lower.mT @ dual @ lower)
    if not squares.min() > 0:
        raise np.linalg.LinAlgError("a dual block is not positive definite")
    return lower @ vectors * squares[:, None, :] ** -0.25, np.sqrt(squares)
