"""The names of the solvers, for code that must not import NumPy."""

from sospf.kernel.errors import InputError

SOLVERS = ("clarabel", "scs", "splitting", "interior", "mosek")


def require_solver(solver: str | None, choices: tuple[str, ...] = SOLVERS) -> None:
    if solver is not None and solver not in choices:
        raise InputError(f"unknown solver {solver!r}: choose from {', '.join(choices)}")
