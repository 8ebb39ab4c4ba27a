"""Print a proof as identities whose terms are visibly nonnegative, and the steps that connect them."""

from dataclasses import dataclass
from functools import reduce

from flint import fmpq, fmpq_mat

from sospf.algebra.polynomials import compute_content
from sospf.kernel import Formula, Hypothesis, Polynomial, Term, Theorem, as_term
from sospf.kernel.rules import is_flat

from .notation import TEXT, Notation
from .term_printer import Printer, RenderedTerm, compute_natural_sort_key, is_zero

_IDENTITY_RULES = ("assume", "number", "square", "gram", "add", "multiply", "scale", "restate")
_REASONS = {
    "sum_over": "summing {0}",
    "substitute": "substituting in {0}",
    "expect": "taking the pseudo-expectation of {0}",
    "divide": "dividing {0} by the positive {1}",
    "reciprocal": "as the denominator is not 0, by {0}",
    "root_power": "by the definition of a root, as {0} makes it real",
    "root_sign": "by the definition of a root, as {0} makes it real",
    "branch": "by the definition of the function, given {0}",
    "cancel": "as {0} would fail where this did, given {1}",
    "density": "dividing {0} by {1} where that is not 0, and elsewhere by continuity",
    "cases": "in both of the cases {0} and {1}",
    "induction": "by induction from {0} and {1}",
    "absurd": "as {0} is absurd",
    "antisymmetry": "from {0} and {1}",
}
_MAX_PRINTED_GRAM_SIZE = 40
_MAX_SUMMANDS = 5_000
_MAX_LINE_LENGTH = 72


@dataclass(frozen=True)
class Summand:
    """`weight` times `factors`. A factor is a term, or the size of a Gram matrix too large to print as squares."""

    weight: fmpq
    factors: tuple[Term | int, ...] = ()


@dataclass(frozen=True)
class Step:
    """A printed step: left minus right of `theorem` is the sum of `summands`. With None, its rule justifies it."""

    theorem: Theorem
    summands: tuple[Summand, ...] | None


def build_outline(theorem: Theorem) -> list[Step]:
    """Return the steps of `theorem` to print, in topological order. A plain flat proof is one step."""
    summands: dict[Theorem, list[Summand]] = {}
    shown = {theorem}
    for step in theorem.steps():
        if step.rule not in _IDENTITY_RULES:
            summands[step] = _wrap_conclusion(step)
            shown.update([step, *step.premises])
            continue
        # A product of sums is not expanded: each sum becomes a step of its own.
        sums = [premise for premise in step.premises if len(summands[premise]) > 1]
        too_long = sum(len(summands[premise]) for premise in sums) > _MAX_SUMMANDS and len(sums) > 1
        separate_steps = dict.fromkeys(sums if too_long or (step.rule == "multiply" and len(sums) > 1) else [])
        shown.update(separate_steps)
        children = [_wrap_conclusion(p) if p in separate_steps else summands[p] for p in step.premises]
        summands[step] = _expand_step(step, children)
    return [
        Step(step, tuple(summands[step]) if step.rule in _IDENTITY_RULES else None)
        for step in theorem.steps()
        if step in shown
    ]


def format_proof(theorem: Theorem, notation: Notation = TEXT, limit: int | None = None) -> str:
    """Format the proof of `theorem` in `notation`, with at most `limit` terms of each sum."""
    n, printer, steps = notation, Printer(notation, limit), build_outline(theorem)
    labels = {step.theorem: f"({number})" if len(steps) > 1 else "" for number, step in enumerate(steps, 1)}
    printer.scalars = {s.name for step in steps for s in step.theorem.conclusion.free_symbols if not s.sets}
    given, assumption_labels = _find_given_formulas(theorem), dict[Formula, str]()
    lines = []
    for step in steps:
        fact = step.theorem
        assumptions = [h for h in fact.hypotheses if isinstance(h, Formula) and h not in given]
        for assumption in assumptions:
            if assumption not in assumption_labels:
                assumption_labels[assumption] = f"(A{len(assumption_labels) + 1})"
                supposition = n.format_template(t"suppose {printer.format_formula(assumption)}")
                lines.append((n.format_text(assumption_labels[assumption]), supposition))
        references = ", ".join(assumption_labels[assumption] for assumption in assumptions)
        condition = n.format_text(f"  under {references}" if assumptions else "")
        label, formula = n.format_text(labels[fact]), n.join_parts([printer.format_formula(fact.conclusion), condition])
        if step.summands is None:
            reason = _REASONS[fact.rule].format(*[labels[premise] for premise in fact.premises])
            detail = _describe_arguments(fact, theorem, printer)
            lines += [(label, formula), (n.format_text(""), n.join_parts([n.format_text(f"  {reason}"), detail]))]
        elif fact.rule in ("assume", "number", "square"):
            remark = "  (assumed)" if fact.rule == "assume" and not assumptions else ""
            lines.append((label, n.join_parts([formula, n.format_text(remark)])))
        else:
            left, right = fact.conclusion.left, fact.conclusion.right
            difference = -right if is_zero(left) else left if is_zero(right) else fact.conclusion.difference
            head, parts = printer.format_term(difference), _format_summands(step.summands, printer)
            if len(steps) > 1:
                if parts == [n.join_parts([n.format_operator("="), head])]:
                    parts = []
                relation = n.format_operator(fact.conclusion.relation)
                parts.append(n.join_parts([relation, n.format_integer("0"), condition]))
            if len(head) + sum(map(len, parts)) <= _MAX_LINE_LENGTH:
                lines.append((label, n.join_parts([head, *parts])))
            else:
                lines += [(label, head), *((n.format_text(""), n.format_template(t" {part}")) for part in parts)]
    return n.format_rows(lines)


def _find_given_formulas(theorem: Theorem) -> set[Hypothesis]:
    """The hypotheses that a step may use without naming them: those of `theorem`, and the systems of its Ẽ."""
    systems = {formula for h in theorem.hypotheses if not isinstance(h, Formula) for formula in h.system}
    cases = {case for step in theorem.steps() if step.rule == "cases" for case in _get_cases(step)}
    return {*theorem.hypotheses, *(systems - cases)}


def _get_cases(step: Theorem) -> tuple[Formula, Formula]:
    split = step.arguments[2]
    return split >= 0, -split > 0


def _describe_arguments(step: Theorem, theorem: Theorem, printer: Printer) -> str:
    """The text that follows the reason for a `step` of the proof of `theorem`."""
    n = printer.notation
    match step.rule:
        case "substitute":
            return _format_substitution(step, printer)
        case "cases":
            first, second = map(printer.format_formula, _get_cases(step))
            return n.format_template(t": {first} or {second}")
        case "absurd" if set(step.hypotheses) <= set(theorem.hypotheses) and step.indices <= theorem.indices:
            return n.format_text(": the hypotheses cannot all hold")
    return ""


def _format_substitution(step: Theorem, printer: Printer) -> str:
    n, substitution = printer.notation, step.arguments[1]
    values = substitution.values.items()
    pairs = [(printer.format_term(symbol[indices]), printer.format_term(term)) for symbol, (indices, term) in values]
    pairs += [(printer.format_index(old), printer.format_index(new)) for old, new in substitution.indices.items()]
    changes = [n.format_infix(old, "=", new) for old, new in pairs if old != new]
    return n.format_template(t": {n.format_list(changes)}") if changes else ""


def _render_summand(summand: Summand, printer: Printer) -> RenderedTerm:
    factors = [
        printer.render_term(factor)
        if isinstance(factor, Term)
        else RenderedTerm(printer.notation.format_text(f"(a sum of squares, with a {factor} × {factor} Gram matrix)"))
        for factor in summand.factors
    ]
    return printer.render_scaled_product(summand.weight, factors)


def _format_summands(summands: tuple[Summand, ...], printer: Printer) -> list[str]:
    """Format each of `summands` with the operator before it, which is = for the first."""
    n, shown = printer.notation, summands[: printer.limit] or (Summand(fmpq(0)),)
    first, *rest = (_render_summand(summand, printer) for summand in shown)
    parts = [[n.format_operator("="), printer.format_signed(first)], *map(printer.format_summand, rest)]
    if len(shown) < len(summands):
        parts.append([n.format_operator("+"), n.format_text(f"... {len(summands) - len(shown):,} more terms")])
    return [n.join_parts(part) for part in parts]


def _wrap_conclusion(step: Theorem) -> list[Summand]:
    return [Summand(fmpq(1), (step.conclusion.difference,))]


def _expand_step(step: Theorem, children: list[list[Summand]]) -> list[Summand]:
    match step.rule:
        case "number":
            return [Summand(step.arguments[0])] if step.arguments[0] else []
        case "assume":
            return _wrap_conclusion(step)
        case "square":
            return _normalize_power(fmpq(1), step.arguments[0], 2)
        case "gram":
            return _expand_gram(step)
        case "scale":
            return _multiply_summands(_normalize_power(fmpq(1), step.arguments[1], 1), children[0])
        case "multiply":
            return reduce(_multiply_summands, children, [Summand(fmpq(1))])
    return [summand for part in children for summand in part]


def _multiply_summands(left: list[Summand], right: list[Summand]) -> list[Summand]:
    return [Summand(a.weight * b.weight, a.factors + b.factors) for a in left for b in right]


def _expand_gram(step: Theorem) -> list[Summand]:
    """Return the Gram `step` as weighted squares, if it is small and the residual of its witness is diagonal."""
    basis, gram = step.arguments
    size, rank = len(basis), len(gram.weights)
    if size > _MAX_PRINTED_GRAM_SIZE:
        return [Summand(fmpq(1), (size,))]
    weights = fmpq_mat(rank, rank, [w if r == c else 0 for r, w in enumerate(gram.weights) for c in range(rank)])
    residual = gram.matrix - gram.factor * weights * gram.factor.transpose()
    if any(residual[r, c] for r in range(size) for c in range(r)):
        return [Summand(fmpq(1), (size,))]
    squares = []
    for c, weight in enumerate(gram.weights):
        base = Term("add", [gram.factor[r, c] * basis[r] for r in range(size) if gram.factor[r, c]])
        squares += _normalize_power(weight, base, 2)
    return squares + [square for r in range(size) for square in _normalize_power(residual[r, r], basis[r], 2)]


def _normalize_power(weight: fmpq, base: Term, exponent: int) -> list[Summand]:
    """Return `weight`·`base`^`exponent`, with a primitive base whose leading coefficient is positive."""
    polynomial = base.expanded
    if not weight or not polynomial:
        return []
    if base.op == "power" or not is_flat(polynomial):
        return [Summand(weight, (base**exponent if exponent > 1 else base,))]
    coefficients = polynomial.terms
    leading = coefficients[min(coefficients, key=lambda m: (-len(m), sorted(map(compute_natural_sort_key, m))))]
    content = compute_content(coefficients.values()) * (1 if leading > 0 else -1)
    primitive: Polynomial = polynomial * (1 / content)
    if primitive.value is not None:
        return [Summand(weight * content**exponent)]
    factor = as_term(primitive**exponent) if len(coefficients) == 1 or exponent == 1 else as_term(primitive) ** exponent
    return [Summand(weight * content**exponent, (factor,))]
