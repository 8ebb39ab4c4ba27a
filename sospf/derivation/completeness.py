"""Prove that every pseudo-expectation of the system meets the derived constraints."""

from collections.abc import Sequence
from itertools import batched

from sospf.kernel import Expectation, Formula, Index, Proof, Statement, Symbol, Term, Theorem, rules, summation
from sospf.language.tensors import create_fresh_indices
from sospf.prover.replay import apply_substitution
from sospf.rounding.derivation import multiply_theorems
from sospf.tactics.search import strip_quantifiers

from .constraints import Constraint, Product, SystemInstance
from .moments import MomentTable
from .monomials import collect_names, create_name, map_formula, multiply_terms, rewrite_term, sum_term
from .system import SourceSystem


def prove_completeness(
    system: SourceSystem, table: MomentTable, constraints: Sequence[Constraint], equations: Sequence[Formula]
) -> list[Proof]:
    """Return a proof for each of `constraints` and `equations`, with each tensor replaced by its moment.

    Two more proofs follow for each Gram block that `has_gram_form`.
    """
    formulas = [*(constraint.formula for constraint in constraints), *equations]
    products = [*(_derive_product(c.generic, system) for c in constraints), *(rules.number(0) for _ in equations)]
    theorems = [_derive_formula(f, theorem, system, table) for f, theorem in zip(formulas, products, strict=True)]
    expectation = _extend_expectation(system, theorems)
    goals = [map_formula(formula, lambda term: replace_tensors(term, table, expectation)) for formula in formulas]
    proofs = [_apply_expectation(theorem, expectation, goal) for theorem, goal in zip(theorems, goals, strict=True)]
    return proofs + [
        p for c in constraints if has_gram_form(c, system) for p in _prove_gram_form(c, system, expectation)
    ]


def has_gram_form(constraint: Constraint, system: SourceSystem) -> bool:
    """Whether `constraint` is a form of degree above 2 in one tensor, from one inequality of the system itself."""
    instances, groups = constraint.generic.instances, constraint.half_degrees
    if len(instances) != 1 or len(groups) != 1 or len(constraint.templates) != 2 or constraint.templates[1].basis:
        return False
    (_, half_degree, is_homogeneous), formula = groups[0], instances[0].formula
    return half_degree > 1 and is_homogeneous and formula.relation != "=" and formula not in system.consequences


def _prove_gram_form(constraint: Constraint, system: SourceSystem, expectation: Expectation) -> list[Proof]:
    """Prove that `constraint` is a sum of squares if the system states g(v) ≥ 0 as g(v) = ‖Q·v^⊗t‖².

    The two theorems say that the constraint is a quadratic form in T at T = w^⊗t, and that this form is PSD.
    """
    table, generic, (direction,) = constraint.table, constraint.generic, constraint.symbols
    (instance,), half_degree = generic.instances, constraint.half_degrees[0][1]
    formula, axes = instance.formula, direction.sets * half_degree
    name = create_name("Q", table.used_names)
    factor = Symbol(name, (*(index.set for index in formula.indices), f"rank_{name}", *axes))
    tensor = Symbol(create_name("T", table.used_names), axes, parameter=True)
    rank, *indices = create_fresh_indices(
        [f"rank_{name}", *axes], collect_names([*formula.indices, *constraint.indices])
    )

    def build_root(outer: Sequence[Index], symbol: Symbol) -> Term:
        entries = (
            [symbol[chunk] for chunk in batched(indices, len(symbol.sets) or 1, strict=True)] if symbol.sets else []
        )
        power = entries or [symbol[()]] * (1 if symbol is tensor else half_degree)
        return sum_term(indices, multiply_terms([factor[*outer, rank, *indices], *power]))

    slack = summation(rank, build_root(formula.indices, formula.symbols[0]) ** 2)
    equation = Formula(formula.difference, "=", slack, formula.indices, formula.symbols)
    weight, bound = generic.multiplier**2, constraint.indices
    product = rules.scale(rules.assume(equation, instance.substitution), weight)
    gram_value = summation(rank, build_root(instance.indices, direction) ** 2) * weight
    identity = _derive_formula(Formula(constraint.formula.difference, "=", gram_value), product, system, table)
    squares = rules.sum_over(rules.square(build_root(instance.indices, tensor) * generic.multiplier), rank)
    formulas = [equation if other == formula else other for other in expectation.system]
    degree = max(expectation.degree, identity.degree)
    extended = Expectation(expectation.name, degree, [*expectation.indeterminates, factor], formulas)
    moments = replace_tensors(constraint.formula.difference, table, extended)
    return [
        _apply_expectation(identity, extended, Formula(moments, "=", extended(gram_value), bound, [direction])),
        _apply_expectation(squares, extended, Formula(extended(squares.conclusion.left), ">=", 0, bound, [tensor])),
    ]


def _apply_expectation(theorem: Theorem, expectation: Expectation, goal: Formula) -> Proof:
    applied = rules.restate(rules.expect(theorem, expectation), strip_quantifiers(goal))
    return Proof(Statement(applied.hypotheses, goal), applied)


def replace_tensors(term: Term, table: MomentTable, expectation: Expectation | None = None) -> Term:
    """Replace each tensor entry in `term` by its monomial, under `expectation` if that is given."""

    def replace_entry(node: Term) -> Term | None:
        if node.op != "symbol" or node.data[0] not in table.signatures:
            return None
        return expectation(table.build_monomial(node)) if expectation else table.build_monomial(node)

    return rewrite_term(term, replace_entry)


def _derive_instance(instance: SystemInstance, system: SourceSystem) -> Theorem:
    if (proof := system.consequences.get(instance.formula)) is None:
        return rules.assume(instance.formula, instance.substitution)
    theorem = rules.restate(proof.theorem, strip_quantifiers(instance.formula))
    return apply_substitution(theorem, instance.substitution)


def _derive_product(item: Product, system: SourceSystem) -> Theorem:
    facts = [_derive_instance(instance, system) for instance in item.instances]
    if item.is_equation:
        return rules.scale(facts[0], item.multiplier)
    return multiply_theorems([*facts, rules.square(item.multiplier)])


def _derive_formula(formula: Formula, product: Theorem, system: SourceSystem, table: MomentTable) -> Theorem:
    """Derive `formula`, with monomials for its tensors, from `product`, which equals it modulo the Booleans."""
    goal = map_formula(strip_quantifiers(formula), lambda term: replace_tensors(term, table))
    reduction = system.booleans.derive_reduction(goal.polynomial - product.conclusion.polynomial)
    return rules.restate(rules.add(product, reduction), goal)


def _extend_expectation(system: SourceSystem, theorems: Sequence[Theorem]) -> Expectation:
    """Return Ẽ with each kept formula of its system replaced by its hypotheses, and the degree that `theorems` need."""
    original = system.expectation
    formulas = [formula for formula in original.system if formula not in system.consequences]
    for proof in system.consequences.values():
        formulas += [h for h in proof.theorem.hypotheses if isinstance(h, Formula) and not h.parametric]
    symbols = sorted({s for formula in formulas for s in formula.free_symbols if not s.parameter}, key=lambda s: s.name)
    degree = max([original.degree, *(theorem.degree for theorem in theorems)])
    return Expectation(
        original.name, degree, dict.fromkeys([*original.indeterminates, *symbols]), dict.fromkeys(formulas)
    )
