"""The data that `SosProgram` and its worker share."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from flint import fmpq

from sospf.algebra.polynomials import collect_coefficients
from sospf.kernel import Formula, InputError, Polynomial, Statement, Substitution, Symbol, Term
from sospf.language.printing import show

if TYPE_CHECKING:
    from sospf.compiler.passes.block_selection import Passes

CONES = ("sos", "sdsos", "dsos")


class Requirement(NamedTuple):
    """A `statement` whose goal is linear in the unknowns. `degree` and `products` limit its proof, or are automatic."""

    statement: Statement
    degree: int | None = None
    products: int | None = None
    cone: str = "sos"

    @property
    def is_lemma(self) -> bool:
        """Whether `statement` has an indexed family or a symbol of degree 0, and so needs the search for lemmas."""
        return any(symbol.sets or symbol.parameter for symbol in self.statement.symbols)

    def substitute_unknowns(self, values: Mapping[str, fmpq]) -> Statement:
        """Return the statement at `values`. A polynomial side that contains unknowns is expanded."""
        substitution = Substitution({Symbol(name): value for name, value in values.items()})

        def substitute_side(side: Term) -> Term | Polynomial:
            replaced = substitution.apply_to_term(side)
            return replaced if replaced is side or replaced.rational or self.is_lemma else replaced.expanded

        *hypotheses, goal = (
            Formula(substitute_side(f.left), f.relation, substitute_side(f.right), f.indices, f.symbols)
            for f in (*self.statement.formulas, self.statement.goal)
        )
        return Statement(hypotheses, goal)


@dataclass(frozen=True)
class ProgramTask:
    """Maximize `objective` subject to `requirements`, or find feasible `unknowns` if it is None."""

    requirements: Sequence[Requirement]
    unknowns: Sequence[str]
    objective: Polynomial | None = None
    solver: str | None = None
    passes: Passes | None = None
    has_templates: bool = False  # Whether there are polynomial unknowns, whose degrees fix the size of the program.


class GramMatrix(NamedTuple):
    """One term multiplier · basisᵀ · matrix · basis of a requirement's identity, with a rational PSD `matrix`."""

    multiplier: Polynomial
    basis: list[Polynomial]
    matrix: list[list[fmpq]]


@dataclass
class ProgramReport:
    """The worker's result: `values` with a certificate, or the `reason` why there are none."""

    reason: str = ""
    estimate: float | None = None
    values: Mapping[str, fmpq] = field(default_factory=dict)
    certificate_json: str | None = None
    is_optimal: bool = False  # Whether the objective at `values` is close to an accurate `estimate`.
    seems_infeasible: bool = False
    degrees: Sequence[int] = ()
    gram_matrices: Sequence[list[GramMatrix]] = ()
    packed_duals: bytes | None = None  # Pickled, so that the caller imports NumPy only on demand.


def split_linear(polynomial: Polynomial, unknowns: Collection[str]) -> dict[str | None, Polynomial]:
    """Map each unknown to its coefficient in `polynomial`, and None to the terms without unknowns."""
    parts: dict[str | None, Polynomial] = {None: Polynomial({})}
    for monomial, coefficient in collect_coefficients(polynomial, set(unknowns)).items():
        if len(monomial) > 1:
            raise InputError(f"unknowns must enter linearly, and {show(Polynomial({monomial: 1}))} does not")
        parts[monomial[0] if monomial else None] = coefficient
    return parts
