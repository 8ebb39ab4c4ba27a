"""A derived relaxation as mathematics, with its size as formulas in the sizes of the index sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sospf.compiler.moment_system import MomentSystem
from sospf.kernel import Expectation, Formula, Polynomial, Proof
from sospf.language.notation import TEXT
from sospf.language.printing import show

from .constraints import Constraint, ConstraintSelector, count_entries, count_positions

_MAX_PRINTED_TERMS = 8
# A constraint that is longer than this in the moment tensors is printed as Ẽ of a polynomial.
_MAX_TENSOR_TEXT_LENGTH = 100


@dataclass(frozen=True)
class ConstraintRow:
    """A constraint as text: `count` equations, or `count` blocks of side `side`."""

    label: str
    formula: str
    kind: str  # "equation", "inequality", "PSD block" or "Gram block"
    count: str
    side: str
    is_needed: bool  # by the soundness proof

    def format_size(self) -> str:
        noun = self.kind if self.count == "1" else "inequalities" if self.kind == "inequality" else f"{self.kind}s"
        side = f" of side {self.side}" if "block" in self.kind else ""
        return f"{self.count} {noun}{side}" + ("" if self.is_needed else ", not needed by the proof")


@dataclass(frozen=True)
class DerivationReport:
    """The unknowns, the constraints and the conclusion of a derived relaxation, as text."""

    unknowns: Sequence[str]
    unknown_count: str
    constraints: Sequence[ConstraintRow]
    conclusion: str
    costliest_label: str | None
    costliest_steps: Sequence[str]  # the proof multiplies these

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"constraints": [vars(row) for row in self.constraints]}

    def __str__(self) -> str:
        rows = [("" if k else "find", unknown) for k, unknown in enumerate(self.unknowns)]
        for row in self.constraints:
            rows += [(f"({row.label})", row.formula), ("", f"  {row.format_size()}")]
        rows += [("then", self.conclusion), ("size", f"{self.unknown_count} unknowns")]
        for row in self.constraints:
            if row.label == self.costliest_label:
                noun = "step" if len(self.costliest_steps) == 1 else "product of the steps"
                rows.append(("costliest", f"({row.label}), {row.format_size()}, for the {noun}"))
                rows += [("", f"  {step}") for step in self.costliest_steps]
        return TEXT.format_rows(rows)


def build_report(
    moment_system: MomentSystem,
    formulas: Mapping[str, Formula],
    constraints: Sequence[Constraint],
    selector: ConstraintSelector,
    soundness: Proof,
    expectation: Expectation,
) -> DerivationReport:
    """Describe `formulas`, by label. Those that are not of `constraints` are equations between entries."""
    by_formula, rows = {constraint.formula: constraint for constraint in constraints}, []
    for label, formula in formulas.items():
        (printed,), constraint = moment_system.system.constraints[label], by_formula.get(formula)
        count = format_size(count_positions(formula.indices))
        kind, side = (
            (_classify_constraint(constraint), format_size(constraint.side)) if constraint else ("equation", "1")
        )
        if len(text := show(printed, limit=_MAX_PRINTED_TERMS)) > _MAX_TENSOR_TEXT_LENGTH and constraint:
            text = _format_source(constraint, printed, expectation)
        rows.append(ConstraintRow(label, text, kind, count, side, formula in soundness.theorem.hypotheses))
    table, names = selector.table, {moment.symbol.name for moment in moment_system.moments}
    monomials = [moment.monomial for moment in moment_system.moments]
    monomials += [
        m for tensor in table.signatures if tensor.name in names for m in table.list_diagonals(tensor).values()
    ]
    unknowns = [f"{show(table.linearize_term(monomial))} = {show(expectation(monomial))}" for monomial in monomials]
    unknown_count = format_size(Polynomial.from_sum(map(count_entries, moment_system.unknowns)))
    costliest = max((c for c in constraints if c.steps), key=selector.estimate_cost, default=None)
    costliest_label = next((label for label, f in formulas.items() if costliest and f == costliest.formula), None)
    steps = [show(step, limit=_MAX_PRINTED_TERMS) for step in costliest.steps] if costliest else []
    return DerivationReport(unknowns, unknown_count, rows, show(soundness.statement.goal), costliest_label, steps)


def format_size(size: Polynomial) -> str:
    """Format `size`, a polynomial in the sizes of the index sets, in factored form, as in d*(d + 1)/2."""
    names = size.variables
    if not names:
        return show(size)
    content, factors = size.to_flint(names).factor()
    polynomials = sorted(
        ((Polynomial.from_flint(f, names), k) for f, k in factors), key=lambda item: (len(item[0].terms), repr(item[0]))
    )
    if content == 1 and [exponent for _, exponent in polynomials] == [1]:
        return show(size)
    parts = [(show(f) if len(f.terms) == 1 else f"({show(f)})") + (f"^{k}" if k > 1 else "") for f, k in polynomials]
    return "*".join([str(content.p)] * (content.p != 1) + parts) + (f"/{content.q}" if content.q != 1 else "")


def _format_source(constraint: Constraint, printed: Formula, expectation: Expectation) -> str:
    """Format `constraint` with Ẽ, and with the quantifiers of `printed`."""
    source = constraint.source
    unbounded = Expectation(expectation.name, source.difference.degree, expectation.indeterminates, ())
    left, right = (side if side.parametric else unbounded(side) for side in (source.left, source.right))
    return show(Formula(left, source.relation, right, printed.indices, printed.symbols), limit=_MAX_PRINTED_TERMS)


def _classify_constraint(constraint: Constraint) -> str:
    if constraint.generic.is_equation:
        return "equation"
    degree = sum(half_degree for _, half_degree, _ in constraint.half_degrees)
    return "inequality" if degree == 0 else "PSD block" if degree == 1 else "Gram block"
