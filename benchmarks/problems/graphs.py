"""Stable set and max-cut as polynomial minimization problems."""

import random
from itertools import combinations

Edges = list[tuple[int, int]]


def build_paley_edges(prime: int) -> Edges:
    squares = {k * k % prime for k in range(1, prime)}
    return [(i, j) for i, j in combinations(range(prime), 2) if j - i in squares]


def draw_edges(count: int, density: float, seed: int = 0) -> Edges:
    generator = random.Random(seed)
    return [pair for pair in combinations(range(count), 2) if generator.random() < density]


def build_stable_set(count: int, edges: Edges) -> tuple[str, list[str]]:
    """Return minus the size of a stable set, and its constraints."""
    given = [f"x{i}^2 = x{i}" for i in range(count)] + [f"x{i}*x{j} = 0" for i, j in edges]
    return "".join(f" - x{i}" for i in range(count)), given


def build_max_cut(count: int, edges: Edges) -> tuple[str, list[str]]:
    """Return minus the size of a cut, and its constraints."""
    return " + ".join(f"(x{i}*x{j} - 1)/2" for i, j in edges), [f"x{i}^2 = 1" for i in range(count)]
