"""Derives the goal from a solution of a `RadicalProgram`, assuming that all denominators are positive."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from flint import fmpq

from sospf.algebra.automorphisms import Renaming
from sospf.compiler.blocks import as_polynomial
from sospf.compiler.passes.quotient import Quotient
from sospf.kernel import Formula, Polynomial, Statement, Symbol, Term, Theorem, as_term, rules
from sospf.language.term_printer import normal_form_to_term
from sospf.rounding.derivation import add_theorems, derive_weighted_squares, list_weighted_roots, multiply_theorems
from sospf.rounding.gram_rounding import ExactSolution

from ..proving.fractions import DenominatorClearing
from ..proving.task import assume_polynomial
from ..replay import rename_theorem
from ..symmetries import rename_variables
from .derived_rules import derive_power_comparison, reduce_by_definitions, scale_equation
from .radical_orbits import Orbit, derive_nonnegative
from .radical_program import SCALE, TOTAL, RadicalProgram, get_origin
from .radical_terms import compute_common_denominator


class RadicalDerivation:
    """The theorems that `solution` gives for `program`. `scale` is s."""

    def __init__(self, program: RadicalProgram, solution: ExactSolution) -> None:
        self._ansatz, self._context, self._weight = program.ansatz, program.ansatz.context, program.ansatz.form.weight
        weight = self._weight
        self.scale, self._bounds = program.read_polynomials(solution.free)
        blocks = zip(program.program.blocks, solution.squares, strict=True)
        self._blocks = [(get_origin(block), squares) for block, squares in blocks if squares]
        premise = partial(derive_nonnegative, self._context, weight.radicand)
        self._weight_names = (
            [self._context.get_root_variable(weight.radicand.numerator, weight.order, premise)]
            if weight.order > 1
            else []
        )

    def derive_goal(self) -> Theorem:
        """Add the bounds of all radicals to the identity that their sum is nonnegative."""
        ansatz, context, bounds = self._ansatz, self._context, iter(self._bounds)
        inequalities, equations, total = list[Theorem](), list[Theorem](), Polynomial({})
        for orbit in ansatz.orbits:
            value = self._derive_summand(orbit)
            if orbit.generators:
                theorem = self._derive_bound(orbit, value, bound := next(bounds))
                inequalities += [context.rename_theorem(theorem, member) for member in orbit.members]
                total = Polynomial.from_sum([total, *(rename_variables(bound, member) for member in orbit.members)])
            else:
                cofactor = (
                    ansatz.denominator * compute_common_denominator([orbit.radical.coefficient]) ** -1
                ).numerator
                theorem = rules.scale(value, as_term(self.scale) * as_term(cofactor))
                equations += [context.rename_theorem(theorem, member) for member in orbit.members]
        denominator = self._assume_positive((ansatz.denominator**-1).denominator_factors)
        target = total * denominator.conclusion.polynomial + self.scale * ansatz.numerator
        identity = self._derive_identity(TOTAL, context.symmetries, target)
        scaled = rules.add(identity, rules.multiply(denominator, rules.add(*inequalities)), *equations)
        scale = rules.number(self.scale.value) if self.scale.value else assume_polynomial(self.scale, ">")
        divisor = rules.multiply(denominator, scale, *map(context.derive_positive_root, self._weight_names))
        return rules.divide(scaled, divisor, context.statement.goal)

    def build_scale_prover(self) -> Callable[[Sequence[Theorem]], Theorem | None]:
        """Return a function that proves s > 0 from the signs of the ansatz, if enough of them are strict."""
        signs, group = [sign.conclusion.polynomial for sign in self._ansatz.signs], self._context.symmetries
        terms: dict[tuple[int, ...], fmpq] = defaultdict(fmpq)
        positive = [(origin, squares) for origin, squares in self._blocks if origin.is_positive and origin.tag == SCALE]
        for origin, squares in sorted(positive, key=lambda block: len(set(block[0].indices))):
            if not any(set(origin.indices).issuperset(indices) for indices in terms):
                self._blocks.remove((origin, squares))
                ((weight, root),) = list_weighted_roots(squares)
                for symmetry in group:
                    indices = sorted(signs.index(rename_variables(signs[k], symmetry)) for k in origin.indices)
                    terms[tuple(indices)] += weight * root.terms[()] ** 2 / len(group)

        def derive_terms(facts: Sequence[Theorem]) -> Theorem:
            products = [rules.multiply(rules.number(c), *[facts[k] for k in indices]) for indices, c in terms.items()]
            return add_theorems(products)

        target = self.scale - derive_terms(self._ansatz.signs).conclusion.polynomial
        remainder = self._derive_identity(SCALE, group, target)

        def prove_scale(facts: Sequence[Theorem]) -> Theorem | None:
            is_strict = any(all(facts[k].conclusion.relation == ">" for k in indices) for indices in terms)
            return rules.add(remainder, derive_terms(facts)) if is_strict else None

        return prove_scale

    def _derive_identity(
        self, tag: str, group: Sequence[Renaming], target: Polynomial, generators: Iterable[str] = ()
    ) -> Theorem:
        """Prove `target` ≥ 0, or > 0, as the average over `group` of the blocks with this `tag`."""
        ansatz, parts = self._ansatz, list[Theorem]()
        for origin, squares in self._blocks:
            if origin.tag == tag:
                factors = [
                    *(ansatz.signs[k] for k in origin.indices),
                    *map(ansatz.context.derive_root_sign, origin.roots),
                ]
                parts += derive_weighted_squares(squares, factors)
        total = add_theorems(parts)
        if len(group) > 1:
            images = rules.add(*[rename_theorem(total, symmetry) for symmetry in group])
            total = rules.multiply(rules.number(fmpq(1, len(group))), images)
        definitions = map(self._context.derive_root_power, generators)
        remainder, zero = reduce_by_definitions(target - total.conclusion.polynomial, definitions)
        cofactors = ansatz.quotient.compute_cofactors(remainder).items()
        total = rules.add(total, zero, *[rules.scale(ansatz.equations[k], c) for k, c in cofactors])
        return rules.restate(total, Formula(target, ">" if total.conclusion.relation == ">" else ">=", 0))

    def _get_weighted_term(self, orbit: Orbit) -> Term:
        return Term("mul", [normal_form_to_term(orbit.summand.lifted), *map(as_term, map(Symbol, self._weight_names))])

    def _derive_summand(self, orbit: Orbit) -> Theorem:
        """Prove D·y·w = N·t, for y the summand of `orbit`, w the weight, and N·t/D the radical."""
        context, summand, coefficient = self._context, orbit.summand, orbit.radical.coefficient
        _, outside, order = summand.multiply_by_root(self._weight)
        goal = as_term(coefficient.denominator) * self._get_weighted_term(orbit) == coefficient.numerator * orbit.root
        roots = [*summand.roots, *self._weight_names]
        if sorted(roots) == list(orbit.root_names) and outside.numerator == outside.denominator:
            return self._prove_identity(goal.polynomial, roots)
        inner = self._assume_positive(summand.coefficient.denominator_factors)
        outer = self._assume_positive(outside.denominator_factors)
        left = rules.multiply(outer, *map(context.derive_root_sign, roots))
        right = rules.multiply(derive_nonnegative(context, outside), *map(context.derive_root_sign, orbit.root_names))
        powers = left.conclusion.polynomial**order - right.conclusion.polynomial**order
        gap = self._prove_identity(powers, [*roots, *orbit.generators])
        equal_roots = derive_power_comparison(gap, left, right, order)
        numerator = summand.coefficient.numerator
        expansion = self._prove_identity(
            inner.conclusion.polynomial * summand.lifted - numerator * as_polynomial(summand.roots), summand.roots
        )
        cofactor = coefficient.denominator * outer.conclusion.polynomial * as_polynomial(tuple(self._weight_names))
        zero = rules.add(
            rules.scale(expansion, cofactor), rules.scale(equal_roots, coefficient.denominator * numerator)
        )
        return rules.divide(zero, rules.multiply(inner, outer), goal)

    def _derive_bound(self, orbit: Orbit, value: Theorem, bound: Polynomial) -> Theorem:
        """Prove s·y·w ≥ `bound` from the identity of `orbit` and the `value` that `_derive_summand` proves."""
        left, right = orbit.get_identity_factors()
        identity = self._derive_identity(
            orbit.tag, orbit.identity_group, self.scale * left - bound * right, orbit.generators
        )
        divisor, cofactor = self._assume_positive(orbit.radical.coefficient.denominator_factors), self.scale
        if orbit.is_inverted:
            identity = rules.multiply(identity, self._assume_positive(orbit.shared_factors.powers))
            divisor = rules.multiply(divisor, *map(self._context.derive_positive_root, orbit.generators))
            cofactor *= orbit.root
        goal = as_term(self.scale) * self._get_weighted_term(orbit) >= bound
        partial_sum = rules.add(identity, rules.scale(value, cofactor))
        remainder = divisor.conclusion.polynomial * goal.polynomial - partial_sum.conclusion.polynomial
        return rules.divide(rules.add(partial_sum, self._prove_identity(remainder, orbit.generators)), divisor, goal)

    def _prove_identity(self, polynomial: Polynomial, roots: Iterable[str]) -> Theorem:
        """Prove `polynomial` = 0 by the equations of `roots` and the normalization, and by clearing denominators."""
        context, roots = self._context, list(dict.fromkeys(roots))
        remainder, zero = reduce_by_definitions(polynomial, map(context.derive_root_power, roots))
        if remainder and (equation := self._ansatz.radical_sum.normalization) is not None:
            quotient = Quotient([equation.polynomial])
            cofactors, remainder = quotient.compute_cofactors(remainder), quotient.reduce_polynomial(remainder)
            fact = context.assume_hypothesis(equation)
            zero = rules.add(zero, *[scale_equation(fact, c) for c in cofactors.values()])
        if not remainder:
            return zero
        statement = Statement(context.hypotheses, normal_form_to_term(remainder) == 0)
        clearing = DenominatorClearing(statement, context.prove_condition)
        cleared = clearing.statement.goal.polynomial
        outer = [x for x in context.definitions if x in cleared.variables and x not in context.inner_names]
        assert cleared != remainder or not set(roots).issuperset(outer), "the identity is false"
        return rules.add(zero, clearing.restore_theorem(self._prove_identity(cleared, [*roots, *outer])))

    def _assume_positive(self, factors: Iterable[Polynomial]) -> Theorem:
        return multiply_theorems(list(map(self._context.assume_positive, factors)))
