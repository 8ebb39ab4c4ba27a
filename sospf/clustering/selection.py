"""The relaxation that `separation` solves: 𝒜's choice of N points, at degree 2, with a separation objective."""

from functools import lru_cache

import numpy as np

from sospf.compiler.objectives import QuadraticForm
from sospf.compiler.relaxation import Relaxation, relax
from sospf.language.system import System
from sospf.language.tensors import Sum, boolean, variable

# Rounding needs only the order of a row's entries, which is stable long before the solver would converge.
_ITERATIONS = 60


def solve_selection(features: np.ndarray, size: int) -> np.ndarray:
    """Ẽppᵀ for the greatest Ẽ‖Σ p_i·features[i]‖² over Boolean p with Σ p_i = size, solved roughly."""
    relaxation, names = _compile_selection(len(features), size)
    objective = QuadraticForm(names, features @ features.T)
    result = relaxation.solve(objective, maximize=True, solver="splitting", timeout=None, iterations=_ITERATIONS)
    assert result.expectation is not None, "every set of that size is feasible"
    return result.expectation.second_moments(names)


@lru_cache(maxsize=16)
def _compile_selection(point_count: int, size: int) -> tuple[Relaxation, list[str]]:
    p = variable("p", point_count)
    return relax(System([boolean(p), Sum(p) == size]), 2, entrywise="nonnegative"), [
        f"p[{i}]" for i in range(point_count)
    ]
