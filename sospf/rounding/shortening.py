"""Replace the free unknowns of an exact solution by short decimals, and let the Gram matrices absorb the change."""

from dataclasses import replace

from flint import fmpq

from sospf.compiler.gram_program import GramProgram
from sospf.runtime.deadline import check_deadline

from .elimination import Elimination
from .gram_rounding import ExactSolution, Squares, build_homogeneous_rows, pack_upper_triangle, unpack_symmetric
from .psd_witness import find_definite_witness

_SHORT_BITS = 14
_DECIMAL_PLACES = (0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 30)
_GRAM_PLACES = 4  # Further decimals that Gram entries keep.


def shorten_solution(
    program: GramProgram, exact: ExactSolution, free_indices: range, max_loss: fmpq | None, deadline: float
) -> ExactSolution:
    """Round the free unknowns at `free_indices`, on the face of `exact`. Return `exact` if nothing is shorter.

    With `max_loss`, the first free unknown is the objective, and may decrease by at most that much.
    """
    bit_count = sum(exact.free[k].height_bits() for k in free_indices)
    if all(exact.free[k].height_bits() <= _SHORT_BITS for k in free_indices):
        return exact
    nonzero = {index: squares for index, squares in enumerate(exact.squares) if squares}
    blocks = [replace(program.blocks[index], basis=squares.basis) for index, squares in nonzero.items()]
    face = GramProgram(program.goal, blocks, program.multiples, program.quotient)
    layout = face.sdp.layout
    rounded_columns = range(layout.packed + free_indices.start, layout.packed + free_indices.stop)
    others = Elimination(build_homogeneous_rows(face), set(range(layout.width)) - set(rounded_columns), deadline)
    dependent = Elimination(others.remaining, rounded_columns, deadline)
    point = [entry for squares in nonzero.values() for entry in pack_upper_triangle(squares.gram.matrix)] + exact.free

    for places in _DECIMAL_PLACES:
        check_deadline(deadline)
        grids = [fmpq(10) ** (places + _GRAM_PLACES * (k not in rounded_columns)) for k in range(len(point))]
        values = [(value * grid).round() / grid for value, grid in zip(point, grids, strict=True)] + [fmpq(1)]
        dependent.back_substitute(values)
        others.back_substitute(values)
        free = values[layout.packed : layout.width]
        if sum(free[k].height_bits() for k in free_indices) >= bit_count:
            break
        if max_loss is not None and free[0] < exact.free[0] - max_loss:
            continue
        shortened: list[Squares | None] = [None] * len(exact.squares)
        for (index, squares), start, stop in zip(nonzero.items(), layout.starts, layout.starts[1:], strict=False):
            if not (witness := find_definite_witness(unpack_symmetric(values[start:stop], len(squares.basis)))):
                break
            shortened[index] = Squares(squares.basis, witness)
        else:
            return ExactSolution(shortened, free)
    return exact
