"""The claims of a certificate. Each constructor checks its claim, so every instance is true."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations_with_replacement
from math import comb

from flint import fmpq, fmpq_mat

from .arrays import RationalArray
from .atoms import Index
from .errors import InputError, ProofError
from .evaluation import Evaluator
from .formatting import Printable
from .grounding import PointModel
from .limits import MAX_DEGREE, MAX_GRAM, charge_work, check_limit, compute_word_cost
from .polynomial import Monomial, Polynomial, compute_common_denominator, to_rational
from .psd import PsdMatrix
from .rules import Theorem, is_flat, negate_formula, require_conclusion, satisfies_relation
from .substitution import Substitution
from .terms import (
    Expectation,
    Formula,
    Hypothesis,
    Symbol,
    Term,
    as_term,
    get_scalar_symbol,
    iterate_subterms,
    require_names,
    validate_indices,
)


class Statement(Printable):
    """For all values of the free symbols and indices, `hypotheses` imply `goal`. A statement is not a claim."""

    def __init__(self, hypotheses: Iterable[Hypothesis], goal: Formula) -> None:
        self.hypotheses, self.goal = tuple(hypotheses), goal
        declared = [h for h in self.hypotheses if isinstance(h, Expectation)]
        charge_work(sum(8 * len(h.system) + len(h.indeterminates) for h in declared))
        expectations = set(declared)
        # The hypotheses, with each expectation replaced by its system.
        self.formulas = [f for h in self.hypotheses for f in (h.system if isinstance(h, Expectation) else [h])]
        formulas = [*self.formulas, goal]
        self.printing_work = 8 * sum(formula.size for formula in formulas)
        charge_work(self.printing_work)
        self.indices = validate_indices(index for formula in formulas for index in formula.free_indices)
        symbols = {s for f in formulas for s in (*f.symbols, *f.free_symbols)}
        symbols.update(
            symbol
            for expectation in expectations
            for symbol in (*expectation.indeterminates, *expectation.free_symbols)
        )
        self.symbols: list[Symbol] = sorted(symbols, key=lambda symbol: symbol.name)
        for term in iterate_subterms(side for formula in formulas for side in (formula.left, formula.right)):
            if term.op == "expect" and term.data not in expectations:
                raise InputError(f"{term.data.name} must be among the hypotheses")
        # Names must be unique, so that the printed statement is unambiguous.
        families = {symbol.name for symbol in symbols if symbol.sets}
        names = [s.stem if families and s.stem in families else s.name for s in symbols]
        names += [expectation.name for expectation in expectations]
        if len(set(names)) < len(names):
            raise InputError(f"the name {next(n for n in names if names.count(n) > 1)} stands for two things")


@dataclass(frozen=True, eq=False)
class Note:
    """A part of the author's outline of a proof. It is no claim: `sospf.language.outline` checks and reads it."""

    role: str
    name: str = ""
    mirrored: bool = False
    steps: Sequence[Theorem] = ()
    formulas: Sequence[Formula] = ()
    terms: Sequence[Term] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Proof(Printable):
    """The claim that `statement` is true, by `theorem`. Raises ProofError if the theorem does not prove it."""

    statement: Statement
    theorem: Theorem
    notes: Sequence[Note] = ()

    def __post_init__(self) -> None:
        theorem, goal = self.theorem, self.statement.goal
        if type(theorem) is not Theorem:
            raise ProofError("a proof needs a theorem")
        require_conclusion(theorem, goal.relation, goal.polynomial)
        if not set(theorem.hypotheses) <= set(self.statement.hypotheses):
            raise ProofError("the proof uses a hypothesis that the statement does not have")
        for hypothesis in theorem.hypotheses:
            if hypothesis.free_indices.intersection(goal.indices) or hypothesis.free_symbols.intersection(goal.symbols):
                raise ProofError("a variable of the goal's 'for all' is free in a hypothesis")
        for index in theorem.indices - self.statement.indices - set(goal.indices):
            raise ProofError(f"the proof takes an element {index.name} of {index.set}, which may be empty")


@dataclass(frozen=True, eq=False, repr=False)
class Counterexample(Printable):
    """At these values the hypotheses hold and the goal fails. With a goal of 0 > 0: the hypotheses can all hold.

    `positions` assigns the free indices. `theorems` prove the `collect_obligations`, in order, from no hypotheses.
    """

    statement: Statement
    values: Mapping[str, fmpq]
    sizes: Mapping[str, int] = field(default_factory=dict)
    positions: Mapping[Index, int] = field(default_factory=dict)
    theorems: Sequence[Theorem] = ()

    def __post_init__(self) -> None:
        model, goal = PointModel(self.sizes, self.values), self.statement.goal
        object.__setattr__(self, "values", model.values)
        _require_printable(self.values)
        require_names(*self.sizes, *(name for index in self.positions for name in index))
        obligations = collect_obligations(self.statement, model, self.positions)
        if len(obligations) != len(self.theorems):
            raise ProofError(f"{len(obligations)} 'for all' hypotheses need a proof, and {len(self.theorems)} have one")
        for formula, theorem in zip(obligations, self.theorems, strict=True):
            Proof(Statement([], formula), theorem)
        # The values of the goal's bound symbols are where it fails.
        instances = model.ground_formula(Formula(goal.left, goal.relation, goal.right, goal.indices), self.positions)
        values = [instance.polynomial.value for instance in instances]
        if not any(value is not None and not satisfies_relation(value, goal.relation) for value in values):
            raise ProofError("the goal does not fail at the point")


def collect_obligations(statement: Statement, model: PointModel, positions: Mapping[Index, int]) -> list[Formula]:
    """Check the hypotheses in `model`, and return the instances of 'for all' hypotheses that remain to be proved."""
    for index in statement.indices:
        if not 0 <= positions.get(index, -1) < model.sizes.get(index.set, 0):
            raise ProofError(f"the index {index.name} has no position within {index.set}")
    obligations = []
    for number, formula in enumerate(statement.formulas, 1):
        for instance in model.ground_formula(formula, positions):
            if formula.symbols and instance.polynomial.value is None:
                obligations.append(Formula(instance.left, instance.relation, instance.right))
            elif not satisfies_relation(instance.polynomial.value, instance.relation):
                raise ProofError(f"hypothesis {number} does not hold at the point")
    return obligations


@dataclass(frozen=True, eq=False, repr=False)
class NoProof(Printable):
    """The statement, true or not, has no plain SoS proof of this degree: a pseudo-expectation violates its goal.

    Moments that are not listed are 0. `witnesses` are the `build_localizing_matrices`, in their order.
    """

    statement: Statement
    degree: int
    moments: Mapping[Monomial, fmpq]
    witnesses: Sequence[PsdMatrix]

    def __post_init__(self) -> None:
        moments = Polynomial({tuple(sorted(monomial)): value for monomial, value in self.moments.items()}).terms
        object.__setattr__(self, "moments", moments)
        (goal,) = _require_flat([self.statement.goal])
        _require_moments_fit(self.statement, self.degree, moments, self.witnesses)
        if moments.get(()) != 1 or satisfies_relation(
            _apply_moments(moments, goal.polynomial, ()), "=" if goal.relation == "=" else ">="
        ):
            raise ProofError("the moments must have Ẽ[1] = 1, and violate the goal")


@dataclass(frozen=True, eq=False, repr=False)
class ProgramDual(Printable):
    """All values of `unknowns` at which each requirement has a plain SoS proof of its degree satisfy `conclusion`.

    Each requirement has `moments`, not normalised, and their `witnesses` as in `NoProof`; an equation needs none.
    """

    unknowns: Sequence[str]
    requirements: Sequence[Statement]
    degrees: Sequence[int]
    conclusion: Formula
    moments: Sequence[Mapping[Monomial, fmpq]]
    witnesses: Sequence[Sequence[PsdMatrix]]

    def __post_init__(self) -> None:
        _require_printable(self.unknowns)
        if not len(self.requirements) == len(self.degrees) == len(self.moments) == len(self.witnesses):
            raise ProofError("each requirement needs one degree, one table of moments and one list of witnesses")
        unknowns, terms = set(self.unknowns), []
        for statement, degree, listed, witnesses in zip(
            self.requirements, self.degrees, self.moments, self.witnesses, strict=True
        ):
            *hypotheses, goal = _require_flat([*statement.hypotheses, statement.goal])
            if any(symbol.name in unknowns for hypothesis in hypotheses for symbol in hypothesis.free_symbols):
                raise ProofError("a hypothesis contains an unknown")
            moments = Polynomial({tuple(sorted(monomial)): value for monomial, value in listed.items()}).terms
            domain = build_domain(statement, unknowns)
            _require_moments_fit(domain, degree, moments, None if goal.relation == "=" else witnesses)
            for monomial, coefficient in goal.polynomial.terms.items():
                moment = moments.get(tuple(name for name in monomial if name not in unknowns), 0)
                charge_work(compute_word_cost((value := coefficient * moment).height_bits()))
                terms.append((tuple(name for name in monomial if name in unknowns), value))
        (conclusion,) = _require_flat([Statement([], self.conclusion).goal])
        if conclusion.relation != ">=" or conclusion.polynomial != Polynomial.from_terms(terms):
            raise ProofError("the moments applied to the goals do not add up to the conclusion")


def build_domain(statement: Statement, unknowns: Collection[str]) -> Statement:
    """Return a statement with the hypotheses of `statement`, and with all its symbols except `unknowns`."""
    variables = [as_term(symbol) for symbol in statement.symbols if symbol.name not in unknowns]
    return Statement(statement.hypotheses, Term("add", variables) >= 0)


def _require_moments_fit(
    statement: Statement, degree: int, moments: Mapping[Monomial, fmpq], witnesses: Sequence[PsdMatrix] | None
) -> None:
    """Require that `moments` vanish on multiples of the equations and, given `witnesses`, are PSD."""
    check_limit(degree, MAX_DEGREE, "the degree")
    hypotheses = _require_flat(statement.hypotheses)
    if any(
        h.polynomial.value is not None and not satisfies_relation(h.polynomial.value, h.relation) for h in hypotheses
    ):
        raise ProofError("a hypothesis is a false constant relation, and proves anything")
    if witnesses is not None and list(build_localizing_matrices(statement, degree, moments)) != [
        witness.matrix for witness in witnesses
    ]:
        raise ProofError("the witnesses are not the localizing matrices of these moments")
    for equation in (hypothesis.polynomial for hypothesis in hypotheses if hypothesis.relation == "="):
        if any(_apply_moments(moments, equation, m) for m in _list_monomials(statement, degree - equation.degree)):
            raise ProofError("the moments do not satisfy an equation")


def list_hypothesis_products(statement: Statement, degree: int) -> list[Polynomial]:
    """List the products of distinct inequalities of `statement` that have at most `degree`, starting with 1."""
    check_limit(degree, MAX_DEGREE, "the degree")
    products = [Polynomial.from_constant(1)]
    for hypothesis in _require_flat(statement.hypotheses):
        if hypothesis.relation != "=":
            g = hypothesis.polynomial
            charge_work(20 * len(products))
            products += [product * g for product in products if product.degree + g.degree <= degree]
    return products


def build_localizing_matrices(
    statement: Statement, degree: int, moments: Mapping[Monomial, fmpq]
) -> Iterator[fmpq_mat]:
    """Ẽ[g·b·bᵀ] for each product g of distinct inequalities, 1 first, over all monomials b that fit the degree."""
    products = list_hypothesis_products(statement, degree)
    cost = compute_word_cost(compute_common_denominator(moments.values()).bit_length())
    for product in products:
        half = (degree - product.degree) // 2
        check_limit(comb(len(statement.symbols) + max(half, 0), max(half, 0)), MAX_GRAM, "the side of a moment matrix")
        basis = _list_monomials(statement, half)
        charge_work(len(basis) ** 2 * cost)
        yield fmpq_mat(len(basis), len(basis), [_apply_moments(moments, product, r + c) for r in basis for c in basis])


@dataclass(frozen=True, eq=False, repr=False)
class Unbounded(Printable):
    """For all large s the curve satisfies the hypotheses, and the objective tends to -∞ along it.

    `curve` gives each variable as {power of s: coefficient}. Powers may be negative.
    """

    hypotheses: Sequence[Formula]
    objective: Term
    curve: Mapping[str, Mapping[int, fmpq]]

    def __post_init__(self) -> None:
        *hypotheses, goal = _require_flat([*self.hypotheses, self.objective >= 0])
        Statement(hypotheses, goal)
        _require_printable(self.curve)
        check_limit(
            max((abs(k) for series in self.curve.values() for k in series), default=0), MAX_DEGREE, "the degree"
        )
        if not all(
            satisfies_relation(self._compute_leading_term(hypothesis.polynomial)[1], hypothesis.relation)
            for hypothesis in hypotheses
        ):
            raise ProofError("the curve does not stay feasible")
        power, coefficient = self._compute_leading_term(goal.polynomial)
        if power <= 0 or coefficient >= 0:
            raise ProofError("the objective does not tend to -∞ along the curve")

    def _compute_leading_term(self, polynomial: Polynomial) -> tuple[int, fmpq]:
        values = {}
        for name in polynomial.variables:
            if name not in self.curve:
                raise ProofError(f"the curve does not give {name}")
            values[name] = Polynomial({("s",) * k + ("1/s",) * -k: to_rational(c) for k, c in self.curve[name].items()})
        series: dict[int, fmpq] = {}
        for monomial, coefficient in polynomial.substitute(values).terms.items():
            power = monomial.count("s") - monomial.count("1/s")
            series[power] = series.get(power, 0) + coefficient
        return max(((power, c) for power, c in series.items() if c), default=(0, fmpq(0)))


@dataclass(frozen=True, eq=False, repr=False)
class Instance(Printable):
    """At these `sizes` and `values` the `checked` hypotheses hold, and so the `assumed` ones imply the goal.

    `theorem` proves `statement`. A hypothesis is checked if `Evaluator.is_determined` holds for it. `witnesses` prove
    the `Evaluator.collect_obligations`, in order, from no hypotheses.
    """

    statement: Statement
    theorem: Theorem
    sizes: Mapping[str, int]
    values: Mapping[Symbol, RationalArray]
    witnesses: Sequence[Theorem] = ()

    def __post_init__(self) -> None:
        statement, evaluator = self.statement, Evaluator(self.sizes, self.values)
        Proof(statement, self.theorem)
        # The printed value of a symbol must apply to every occurrence of its name.
        free_symbols = set(statement.symbols).difference(
            *[h.symbols if isinstance(h, Formula) else h.indeterminates for h in statement.hypotheses],
            *[formula.symbols for formula in (*statement.formulas, statement.goal)],
        )
        for symbol in evaluator.values.keys() - free_symbols:
            raise ProofError(f"{symbol.name} has a value, but is bound or absent in the statement")
        witnesses = tuple(self.witnesses)
        obligations = list(evaluator.collect_obligations(statement.hypotheses))
        if len(obligations) != len(witnesses):
            raise ProofError(f"{len(obligations)} 'for all' hypotheses need a proof, and {len(witnesses)} have one")
        for formula, witness in zip(obligations, witnesses, strict=True):
            Proof(Statement([], formula), witness)
        checked = tuple(filter(evaluator.is_determined, statement.hypotheses))
        vars(self).update(sizes=evaluator.sizes, values=evaluator.values, witnesses=witnesses, _checked=checked)

    @property
    def checked(self) -> tuple[Hypothesis, ...]:
        """The hypotheses that hold at the data."""
        return tuple(vars(self)["_checked"])

    @property
    def assumed(self) -> tuple[Hypothesis, ...]:
        """The hypotheses that the data does not determine."""
        checked = set(map(id, self.checked))
        return tuple(hypothesis for hypothesis in self.statement.hypotheses if id(hypothesis) not in checked)


@dataclass(frozen=True, eq=False, repr=False)
class AlgebraicCounterexample(Printable):
    """The hypotheses hold and the goal fails at `values`, which are polynomials in a real number θ.

    θ is any zero of `equation` from `lower` to `upper`; one exists because `equation` changes sign there.
    `theorems` prove the `instantiate_violation` formulas, in order, from the `describe_zero` formulas.
    """

    statement: Statement
    values: Mapping[str, Polynomial]
    equation: Polynomial
    lower: fmpq
    upper: fmpq
    theorems: Sequence[Theorem]

    def __post_init__(self) -> None:
        conditions = describe_zero(self.equation, self.lower, self.upper)
        (name,) = self.equation.variables
        ends = [self.equation.substitute({name: Polynomial.from_constant(end)}) for end in (self.lower, self.upper)]
        if self.lower > self.upper or (ends[0] * ends[1]).terms.get((), 0) > 0:
            raise ProofError("the equation does not change sign from lower to upper")
        if name in self.values or any(value.variables not in ([], [name]) for value in self.values.values()):
            raise ProofError("the values must be polynomials in the variable of the equation, which has no value")
        obligations = instantiate_violation(self.statement, self.values)
        if len(obligations) != len(self.theorems):
            raise ProofError(f"{len(obligations)} formulas need a proof, and {len(self.theorems)} have one")
        for formula, theorem in zip(obligations, self.theorems, strict=True):
            Proof(Statement(conditions, formula), theorem)


def describe_zero(equation: Polynomial, lower: fmpq, upper: fmpq) -> list[Formula]:
    """Return `equation` = 0, θ ≥ `lower` and `upper` ≥ θ, for the only variable θ of `equation`."""
    if len(symbols := as_term(equation).symbols) != 1:
        raise ProofError("the equation must have exactly one variable")
    zero = as_term(*symbols)
    return [Formula(equation, "=", 0), Formula(zero, ">=", lower), Formula(upper, ">=", zero)]


def instantiate_violation(statement: Statement, values: Mapping[str, Polynomial]) -> list[Formula]:
    """Return the hypotheses of `statement` and the negation of its goal, with `values` for the variables."""
    parts = [*statement.hypotheses, statement.goal]
    if statement.indices or not all(isinstance(part, Formula) and not part.quantified for part in parts):
        raise ProofError("this claim is for statements with no free index, 'for all' or Ẽ")
    if set(statement.symbols) != set(map(Symbol, values)):
        raise ProofError("the values must be those of the statement's symbols, which must be scalar indeterminates")
    substitution = Substitution({Symbol(name): value for name, value in values.items()})
    return [substitution.apply_to_formula(f) for f in (*statement.formulas, negate_formula(statement.goal))]


Claim = Proof | Counterexample | AlgebraicCounterexample | NoProof | Unbounded | Instance | ProgramDual


def _require_printable(names: Iterable[str]) -> None:
    """Validate `names`, which are printed with the claim even if its statement does not use them."""
    for name in names:
        get_scalar_symbol(name)


def _require_flat(formulas: Sequence[Hypothesis]) -> list[Formula]:
    flat = [f for f in formulas if isinstance(f, Formula) and not f.quantified and not f.free_indices]
    if len(flat) < len(formulas) or not all(is_flat(formula.polynomial) for formula in flat):
        raise ProofError("this claim is for polynomials in scalar indeterminates only")
    return flat


def _list_monomials(statement: Statement, degree: int) -> list[Monomial]:
    names = [symbol.name for symbol in statement.symbols]
    charge_work(comb(len(names) + max(degree, 0), len(names)) * (1 + abs(degree) // 4))
    return [monomial for k in range(degree + 1) for monomial in combinations_with_replacement(names, k)]


def _apply_moments(moments: Mapping[Monomial, fmpq], polynomial: Polynomial, shift: Monomial) -> fmpq:
    charge_work(len(polynomial.terms) * (1 + len(shift) // 8))
    return sum((c * moments.get(tuple(sorted(m + shift)), 0) for m, c in polynomial.terms.items()), fmpq(0))
