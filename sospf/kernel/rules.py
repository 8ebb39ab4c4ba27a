"""The inference rules: the only way to make a `Theorem`. docs/proof-system.md argues the soundness of each.

Sums of squares   number, square, gram
Combining         assume, add, multiply, scale, restate
Quantifiers       sum_over, substitute, expect, induction
Beyond plain SoS  divide, reciprocal, cancel, density, cases, absurd, antisymmetry
                  root_power, root_sign, branch
                  (each keeps a theorem plain only where it reasons about parameters alone)
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from .atoms import Atom, Index
from .degrees import Degree, compute_max_coefficient, compute_max_degree, get_slopes, is_at_most, make_degree
from .errors import ProofError
from .formatting import Printable
from .functions import get_pieces
from .limits import MAX_PROOF_DEGREE_BITS, charge_work, check_limit
from .polynomial import Polynomial, satisfies_relation as satisfies_relation, to_rational
from .psd import PsdMatrix
from .substitution import Substitution, replace_exponent
from .terms import (
    Expectation,
    Exponent,
    Formula,
    Hypothesis,
    Symbol,
    Term,
    as_degree,
    as_term,
    iterate_postorder,
    make_inverse,
    summation,
)

_IDENTITY = Substitution()


class Theorem(Printable):
    """For all real values of the symbols and all values of `indices`, the hypotheses imply the conclusion.

    If `plain`, then for any values of the parameters there is moreover a sum-of-squares identity of at most `degree`.
    """

    rule: str
    arguments: tuple[Any, ...]  # of the rule, in order
    premises: tuple[Theorem, ...]
    hypotheses: tuple[Hypothesis, ...]
    conclusion: Formula  # with no quantifier
    indices: frozenset[Index]  # assumed to have a value, even if they no longer occur: their sets may be empty
    plain: bool
    degree: Degree
    _combine: Callable[[list[Degree]], Degree]
    _factors: tuple[Term, ...]
    _degrees: dict[frozenset[tuple[Symbol, Degree]], Degree]

    def __init__(self) -> None:
        raise ProofError("only the rules of the kernel make a theorem")

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise ProofError("a theorem cannot be changed")

    @property
    def parametric(self) -> bool:
        """Whether it is a fact about parameters alone."""
        return self.conclusion.parametric and all(hypothesis.parametric for hypothesis in self.hypotheses)

    def steps(self) -> Iterator[Theorem]:
        """Yield every step of the proof, each after its premises."""
        return iterate_postorder([self], lambda step: step.premises)

    def __reduce__(self) -> tuple[Any, ...]:
        return globals()[self.rule], self.arguments


def assume(formula: Formula, instance: Substitution | None = None) -> Theorem:
    """A hypothesis implies itself, with its bound variables replaced by `instance` or else left free."""
    instance = instance or _IDENTITY
    only_bound = set(instance.values) <= set(formula.symbols) and set(instance.indices) <= set(formula.indices)
    _require(only_bound, "only the variables of a 'for all' can be instantiated")
    body = (
        instance.apply_to_formula(Formula(formula.left, formula.relation, formula.right))
        if formula.quantified
        else formula
    )
    indices = [instance.indices.get(index, index) for index in formula.indices]
    return _make_theorem(
        "assume", (formula, instance), body, factors=[body.difference], hypotheses=[formula], indices=indices
    )


def number(value: object) -> Theorem:
    """c > 0 for a positive number, and 0 = 0."""
    exact = to_rational(value)
    _require(exact >= 0, "the number is negative")
    return _make_theorem("number", (exact,), Formula(exact, ">" if exact else "=", 0))


def square(term: object) -> Theorem:
    """f² ≥ 0."""
    base = as_term(term)
    power = base**2
    return _make_theorem("square", (base,), power >= 0, factors=[power])


def gram(basis: Sequence[object], matrix: PsdMatrix) -> Theorem:
    """bᵀGb ≥ 0."""
    form = Term("gram", map(as_term, basis), matrix)
    return _make_theorem("gram", (form.args, matrix), form >= 0, factors=[form])


def add(*premises: Theorem) -> Theorem:
    """The sum: strict if any part is, and an equation if all are."""
    relations = {premise.conclusion.relation for premise in premises}
    relation = ">" if ">" in relations else ">=" if ">=" in relations else "="
    return _make_theorem("add", premises, Formula(Term("add", map(_get_difference, premises)), relation, 0), premises)


def multiply(*premises: Theorem) -> Theorem:
    """The product: an equation if any part is, and strict if all are."""
    relations = {premise.conclusion.relation for premise in premises}
    relation = "=" if "=" in relations else ">=" if ">=" in relations else ">"
    product = Formula(Term("mul", map(_get_difference, premises)), relation, 0)
    return _make_theorem("multiply", premises, product, premises, combine=sum)


def scale(equation: Theorem, term: object) -> Theorem:
    """From h = 0, h·f = 0."""
    _require(equation.conclusion.relation == "=", "only an equation can be multiplied by any term")
    factor = as_term(term)
    product = _get_difference(equation) * factor == 0
    return _make_theorem("scale", (equation, factor), product, [equation], factors=[factor], combine=sum)


def restate(premise: Theorem, formula: Formula) -> Theorem:
    """Conclude `formula`, which has the normal form of the premise; >= may replace = or >."""
    require_conclusion(premise, formula.relation, formula.polynomial)
    return _make_theorem("restate", (premise, formula), formula, [premise])


def sum_over(premise: Theorem, index: Index) -> Theorem:
    """Sum both sides. The set may be empty, so > becomes >=."""
    free = any(index in hypothesis.free_indices for hypothesis in premise.hypotheses)
    _require(not free, f"{index.name} is free in a hypothesis")
    formula = premise.conclusion
    total = Formula(summation(index, formula.left), _weaken_relation(formula.relation), summation(index, formula.right))
    return _make_theorem("sum_over", (premise, index), total, [premise], indices=premise.indices - {index})


def substitute(premise: Theorem, substitution: Substitution) -> Theorem:
    """Replace symbols and indices, in the hypotheses as well as the conclusion."""
    return _make_theorem(
        "substitute",
        (premise, substitution),
        substitution.apply_to_formula(premise.conclusion),
        [premise],
        hypotheses=map(substitution.apply_to_hypothesis, premise.hypotheses),
        indices=[substitution.indices.get(index, index) for index in premise.indices],
        plain=not any(term.rational for _, term in substitution.values.values()),
    )


def expect(premise: Theorem, expectation: Expectation) -> Theorem:
    """Apply Ẽ to both sides of a plain SoS theorem that is within its degree and its system."""
    name, formula = expectation.name, premise.conclusion
    _require(premise.plain, f"{name} applies only to plain SoS theorems")
    _require(
        is_at_most(premise.degree, expectation.degree),
        f"the proof has degree {premise.degree}, more than that of {name}",
    )
    foreign = {hypothesis for hypothesis in premise.hypotheses if not hypothesis.parametric} - set(expectation.system)
    _require(not foreign, f"a hypothesis on indeterminates is not in the system of {name}")
    kept = [expectation, *(hypothesis for hypothesis in premise.hypotheses if hypothesis.parametric)]
    result = Formula(expectation(formula.left), _weaken_relation(formula.relation), expectation(formula.right))
    return _make_theorem("expect", (premise, expectation), result, [premise], hypotheses=kept, combine=lambda _: 0)


def induction(base: Theorem, step: Theorem, formula: Formula, exponent: Exponent, value: object) -> Theorem:
    """From F[minimum], and F[k + 1] under the hypothesis F[k], F[`value`]. F is `formula`, and k is `exponent`."""
    _require(isinstance(exponent, Exponent), "induction needs an exponent, not a real variable")
    target = as_term(value)
    for premise, position in ((base, as_term(exponent.minimum)), (step, as_term(exponent) + 1)):
        require_conclusion(premise, formula.relation, replace_exponent(formula, exponent, position).polynomial)
    kept = [*base.hypotheses, *(hypothesis for hypothesis in step.hypotheses if hypothesis != formula)]
    _require(not any(exponent in h.free_symbols for h in kept), f"{exponent.name} is free in another hypothesis")
    conclusion = replace_exponent(formula, exponent, target)
    return _make_theorem(
        "induction", (base, step, formula, exponent, target), conclusion, [base, step], hypotheses=kept
    )


def divide(product: Theorem, positive: Theorem, formula: Formula) -> Theorem:
    """From s·f ≥ 0 and s > 0, f ≥ 0. Likewise for = and >."""
    _require(positive.conclusion.relation == ">", "the divisor is not shown to be positive")
    require_conclusion(product, formula.relation, positive.conclusion.polynomial * formula.polynomial)
    return _make_theorem(
        "divide", (product, positive, formula), formula, [product, positive], plain=positive.parametric
    )


def reciprocal(positive: Theorem, denominator: object) -> Theorem:
    """From d > 0, -d > 0 or d² > 0, d·(1/d) = 1."""
    term, proved = as_term(denominator), positive.conclusion.polynomial
    same = proved in (term.expanded, -term.expanded) or proved == term.expanded**2
    _require(same and positive.conclusion.relation == ">", "the denominator is not shown to differ from 0")
    return _make_theorem(
        "reciprocal", (positive, term), term * make_inverse(term) == 1, [positive], plain=positive.parametric
    )


def cancel(gap: Theorem, multiplier: Theorem, formula: Formula, exponent: int) -> Theorem:
    """From s·f - f^exponent ≥ 0 and s ≥ 0, with an even exponent, f ≥ 0; and f > 0 if the exponent is 0."""
    _require(exponent >= 0 and exponent % 2 == 0, f"the exponent must be even and nonnegative, got {exponent}")
    _require(formula.relation == ">=" or (formula.relation, exponent) == (">", 0), "the conclusion is too strong")
    f = formula.polynomial
    require_conclusion(gap, ">=", multiplier.conclusion.polynomial * f - f**exponent)
    plain = formula.parametric and multiplier.conclusion.parametric
    return _make_theorem("cancel", (gap, multiplier, formula, exponent), formula, [gap, multiplier], plain=plain)


def density(product: Theorem, multiplier: Theorem, formula: Formula, point: Mapping[str, object]) -> Theorem:
    """From s·f ≥ 0 and s ≥ 0 under affine hypotheses, and a point that meets them with s ≠ 0, f ≥ 0.

    The segment from any feasible x to the point is feasible, and s has finitely many zeros on it.
    """
    s, f = multiplier.conclusion.polynomial, formula.polynomial
    _require(
        formula.relation == ">=" and is_flat(f) and is_flat(s), "s and f must be polynomials, and the claim f >= 0"
    )
    require_conclusion(product, ">=", s * f)
    exact = {name: to_rational(value) for name, value in point.items()}
    values = {name: Polynomial.from_constant(value) for name, value in exact.items()}
    _require(satisfies_relation(s.substitute(values).value, ">"), "the multiplier is not positive at the point")
    for hypothesis in (*product.hypotheses, *multiplier.hypotheses):
        if not isinstance(hypothesis, Formula) or hypothesis.quantified or not is_flat(hypothesis.polynomial):
            raise ProofError("a hypothesis is not a polynomial one")
        _require(hypothesis.polynomial.degree <= 1, "a hypothesis is not affine")
        _require(
            satisfies_relation(hypothesis.polynomial.substitute(values).value, hypothesis.relation),
            "the point is not feasible",
        )
    return _make_theorem("density", (product, multiplier, formula, exact), formula, [product, multiplier], plain=False)


def cases(first: Theorem, second: Theorem, term: object) -> Theorem:
    """The conclusion of `first`, which may assume c ≥ 0, if `second` shows it too, assuming -c > 0."""
    split, formula = as_term(term), first.conclusion
    require_conclusion(second, formula.relation, formula.polynomial)
    sides = (first, split >= 0), (second, -split > 0)
    kept = [hypothesis for branch, case in sides for hypothesis in branch.hypotheses if hypothesis != case]
    return _make_theorem(
        "cases", (first, second, split), formula, [first, second], hypotheses=kept, plain=split.parametric
    )


def absurd(contradiction: Theorem, formula: Formula) -> Theorem:
    """From a false relation between numbers, conclude `formula`."""
    value = contradiction.conclusion.polynomial.value
    _require(
        value is not None and not satisfies_relation(value, contradiction.conclusion.relation),
        "there is no contradiction",
    )
    return _make_theorem("absurd", (contradiction, formula), formula, [contradiction], plain=contradiction.parametric)


def antisymmetry(first: Theorem, second: Theorem) -> Theorem:
    """From f ≥ 0 and -f ≥ 0, f = 0."""
    require_conclusion(second, ">=", -first.conclusion.polynomial)
    equation = Formula(first.conclusion.left, "=", first.conclusion.right)
    return _make_theorem(
        "antisymmetry", (first, second), equation, [first, second], plain=first.parametric and second.parametric
    )


def root_power(nonnegative: Theorem, root: Term) -> Theorem:
    """From e ≥ 0, rⁿ = e, where `root` is r, the n-th root of e."""
    equation = _require_defined_root(nonnegative, root) ** root.data == root.args[0]
    return _make_theorem("root_power", (nonnegative, root), equation, [nonnegative], plain=nonnegative.parametric)


def root_sign(nonnegative: Theorem, root: Term) -> Theorem:
    """From e ≥ 0, r ≥ 0, where `root` is r, a root of e."""
    sign = _require_defined_root(nonnegative, root) >= 0
    return _make_theorem("root_sign", (nonnegative, root), sign, [nonnegative], plain=nonnegative.parametric)


def _require_defined_root(nonnegative: Theorem, root: Term) -> Term:
    _require(root.op == "root", f"expected a root, not a term {root.op!r}")
    require_conclusion(nonnegative, ">=", root.args[0].expanded)
    return root


def branch(condition: Theorem, function: Term, holds: bool) -> Theorem:
    """From the test of the piecewise `function`, or from its negation unless `holds`, the value of `function`."""
    pieces = get_pieces(function.op, function.args, function.data)
    test = Formula(pieces.test, pieces.relation, 0)
    required, value = (test, pieces.if_true) if holds else (negate_formula(test), pieces.if_false)
    require_conclusion(condition, required.relation, required.polynomial)
    return _make_theorem(
        "branch", (condition, function, holds), function == value, [condition], plain=condition.parametric
    )


def negate_formula(formula: Formula) -> Formula:
    """Return the formula that holds exactly where the unquantified `formula` fails."""
    _require(not formula.quantified, "a formula with a 'for all' cannot be negated")
    if formula.relation == "=":
        return formula.difference**2 > 0
    return Formula(formula.right, ">" if formula.relation == ">=" else ">=", formula.left)


def is_flat(polynomial: Polynomial) -> bool:
    """Return whether all variables of `polynomial` are scalar indeterminates."""
    return not any(isinstance(name, Atom) for name in polynomial.variables)


def require_conclusion(theorem: Theorem, relation: str, polynomial: Polynomial) -> None:
    """Raise ProofError unless `theorem` concludes `polynomial relation 0`, or a stronger relation."""
    proved = theorem.conclusion
    _require(relation in (proved.relation, ">="), f"{proved.relation} was shown, where {relation} is needed")
    charge_work(len(polynomial.terms) // 8)
    if proved.polynomial != polynomial:
        residual = (polynomial - proved.polynomial).terms
        monomial, coefficient = next(iter(residual.items()))
        sample = "*".join(f"{factor!s:.60}" for factor in (coefficient, *monomial[:20]))
        raise ProofError(f"what was shown differs from what is needed in {len(residual)} term(s), such as {sample}")


def _require(condition: bool, reason: str) -> None:
    if not condition:
        raise ProofError(reason)


def _get_difference(theorem: Theorem) -> Term:
    return theorem.conclusion.difference


def _weaken_relation(relation: str) -> str:
    return ">=" if relation == ">" else relation


def _make_theorem(
    rule: str,
    arguments: tuple[Any, ...],
    conclusion: Formula,
    premises: Sequence[Theorem] = (),
    *,
    hypotheses: Iterable[Hypothesis] | None = None,
    indices: Iterable[Index] | None = None,
    plain: bool = True,
    factors: Sequence[Term] = (),
    combine: Callable[[list[Degree]], Degree] = compute_max_degree,
) -> Theorem:
    """Construct a theorem. `hypotheses` and `indices` default to those of `premises`.

    `combine` computes the degree from the degrees of `factors` and `premises`.
    """
    _require(not conclusion.quantified, "a conclusion has no quantifier: its free variables are universal already")
    _require({Theorem}.issuperset(map(type, premises)), "a premise is not a theorem")
    premise_hypotheses = [hypothesis for premise in premises for hypothesis in premise.hypotheses]
    charge_work(10 + len(premise_hypotheses))
    assumed = tuple(dict.fromkeys(premise_hypotheses if hypotheses is None else hypotheses))
    inherited = [index for premise in premises for index in premise.indices] if indices is None else indices
    theorem = object.__new__(Theorem)
    vars(theorem).update(
        rule=rule,
        arguments=arguments,
        premises=tuple(premises),
        hypotheses=assumed,
        conclusion=conclusion,
        indices=conclusion.free_indices.union(inherited, *[hypothesis.free_indices for hypothesis in assumed]),
        plain=plain and not conclusion.difference.rational and all(premise.plain for premise in premises),
        _combine=combine,
        _factors=tuple(factors),
        _degrees={},
    )
    vars(theorem)["degree"] = _compute_proof_degree(theorem, {})
    check_limit(compute_max_coefficient(theorem.degree).bit_length(), MAX_PROOF_DEGREE_BITS, "the bits of the degree")
    return theorem


def _compute_proof_degree(theorem: Theorem, weights: Mapping[Symbol, Degree]) -> Degree:
    """Return the degree of the proof when each indeterminate in `weights` has its weight as its degree.

    With no `weights`, the premises have their degrees already: `_make_theorem` computed them.
    """
    key = frozenset(weights.items())

    def get_pending_premises(step: Theorem) -> list[Theorem]:
        return [] if step.rule == "substitute" else [p for p in step.premises if key not in p._degrees]

    if key in theorem._degrees:
        return theorem._degrees[key]
    for step in iterate_postorder([theorem], get_pending_premises) if weights else [theorem]:
        charge_work(4 + len(weights))
        if step.rule == "substitute":
            replaced = {s: term.weighted_degree(weights) for s, (_, term) in step.arguments[1].values.items()}
            inner = {s: w for s, w in {**weights, **replaced}.items() if w != 1 and not s.parameter}
            step._degrees[key] = _compute_proof_degree(step.premises[0], inner)
        elif step.rule == "induction":
            step._degrees[key] = _compute_induction_degree(step, key)
        else:
            factor_degrees = [factor.weighted_degree(weights) if weights else factor.degree for factor in step._factors]
            step._degrees[key] = step._combine(factor_degrees + [premise._degrees[key] for premise in step.premises])
    return theorem._degrees[key]


def _compute_induction_degree(theorem: Theorem, key: frozenset[tuple[Symbol, Degree]]) -> Degree:
    """Bound the degree of the unrolled proof, under the weights `key`. Raise ProofError if it may not be affine."""
    base, step, formula, k, value = theorem.arguments
    _require(
        not any(k in get_slopes(w) for _, w in key), f"the substitution would be captured by induction on {k.name}"
    )

    def select_dependent(steps: Sequence[Theorem]) -> list[Theorem]:
        charge_work(sum(4 + len(node.hypotheses) for node in steps))
        return [node for node in steps if formula in node.hypotheses]

    # For each step that depends on the induction hypothesis, the degree of the factor that multiplies it.
    growth: dict[Theorem, int] = {}
    for node in iterate_postorder(select_dependent([step]), lambda node: select_dependent(node.premises)):
        is_linear = node.rule in ("assume", "add", "multiply", "scale", "restate")
        _require(is_linear, f"the rule `{node.rule}` cannot use an induction hypothesis")
        dependent = [premise for premise in node.premises if premise in growth]
        growth[node] = max((growth[premise] for premise in dependent), default=0)
        if node.rule in ("multiply", "scale"):
            factor = node._degrees[key] - dependent[0]._degrees[key]
            _require(len(dependent) == 1, "an induction hypothesis cannot be multiplied by itself")
            _require(isinstance(factor, int), f"an induction hypothesis cannot have a factor of degree {factor}")
            growth[node] += factor
    rate = max(growth.get(step, 0), get_slopes(step._degrees[key]).get(k, 0))
    bound = compute_max_degree([base._degrees[key], step._degrees[key] - rate])
    start = bound - get_slopes(bound).get(k, 0) * make_degree(-k.minimum, {k: 1})  # `bound` at the minimum of k
    return start + rate * (as_degree(value) - k.minimum)
