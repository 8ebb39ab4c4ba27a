"""Writes a goal with roots as a sum of terms N·ⁿ√W/D, with polynomials N, W and D that have no root."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from math import lcm, prod

from flint import fmpq

from sospf.algebra.polynomials import compute_primitive_part, factor_polynomial
from sospf.kernel import Atom, Formula, Monomial, Polynomial, SospfError

from .radical_terms import Product, Radical, Summand, compute_common_denominator
from .root_context import RootContext

_MAX_ORDER = 12


class UnsupportedRadicalError(SospfError):
    """The goal is not a sum of radicals, or a factor of a radicand or a denominator has no known sign."""


class RadicalSum:
    """The goal of `context` as `summands` over `variables` and `constants`, under the polynomial `hypotheses`.

    A root that occurs in a hypothesis or in another root is one of `variables`, or of `constants` if it is a root of a
    number. If `keeps_constants`, so is every root of a number. `constants` have degree 0.
    Raises UnsupportedRadicalError if the goal has no such form.
    """

    def __init__(self, context: RootContext, keeps_constants: bool) -> None:
        self._context, self._signs = context, dict[Polynomial, int]()
        goal, numbers = context.statement.goal, context.constant_names
        inner = context.inner_names | numbers if keeps_constants else context.inner_names
        self._orders = {name: order for name, (_, order) in context.definitions.items() if name not in inner}
        hypotheses = [
            h
            for h in context.essential_hypotheses
            if h.polynomial.degree and self._orders.keys().isdisjoint(h.polynomial.variables)
        ]
        self.summands = list(self._collect_summands(goal.polynomial))
        factors = [f for s in self.summands for f in (*s.coefficient.powers, *s.power.powers)]
        factors += [h.polynomial for h in hypotheses if not numbers.issuperset(h.polynomial.variables)]
        names = {name for factor in factors for name in factor.variables}
        for name, (radicand, _) in reversed(context.definitions.items()):
            names.update(radicand.variables if name in names & numbers else ())
        self.variables, self.constants = sorted(names - numbers), sorted(names & numbers)
        self.hypotheses = [h for h in hypotheses if not numbers.issuperset(h.polynomial.variables)]
        has_roots = self.constants or any(summand.roots for summand in self.summands)
        if goal.relation == "=" or not self.variables or not has_roots:
            raise UnsupportedRadicalError("the goal is not an inequality with a root")
        self.normalization: Formula | None = None  # The equation, if the summands are made homogeneous with it.

    def list_variants(self) -> list[RadicalSum]:
        """Return the homogeneous form of this sum, if there is one, and this sum unless that form is always better."""
        equations = [h for h in self.hypotheses if h.relation == "="]
        with suppress(UnsupportedRadicalError):
            if len(equations) == 1 and (homogeneous := self._homogenize_summands(equations[0])):
                return [homogeneous] if () in equations[0].polynomial.terms else [homogeneous, self]
        return [self]

    def compute_monomial_degree(self, monomial: Monomial) -> int:
        return sum(name not in self.constants for name in monomial) if self.constants else len(monomial)

    def compute_degree(self, value: Polynomial | Product) -> int:
        if isinstance(value, Product):
            return sum(self.compute_degree(factor) * exponent for factor, exponent in value.powers.items())
        return max(map(self.compute_monomial_degree, value.terms), default=0)

    def compute_radical_degree(self, radical: Radical) -> fmpq:
        return self.compute_degree(radical.coefficient) + fmpq(self.compute_degree(radical.radicand), radical.order)

    def is_homogeneous(self, radicals: Sequence[Radical]) -> bool:
        factors = [f for radical in radicals for f in (*radical.coefficient.powers, *radical.radicand.powers)]
        are_forms = all(map(self._is_form, [*(h.polynomial for h in self.hypotheses), *factors]))
        return are_forms and len(set(map(self.compute_radical_degree, radicals))) == 1

    def _is_form(self, polynomial: Polynomial) -> bool:
        return len(set(map(self.compute_monomial_degree, polynomial.terms))) == 1

    def _homogenize_summands(self, equation: Formula) -> RadicalSum | None:
        """Return a homogeneous sum without `equation`, if that equates two forms with positive coefficients."""
        inequalities, f = [h for h in self.hypotheses if h is not equation], equation.polynomial
        sides = [Polynomial({m: c * sign for m, c in f.terms.items() if c * sign > 0}) for sign in (1, -1)]
        if not all(map(self._is_form, [*sides, *(h.polynomial for h in inequalities)])):
            return None
        lower, upper = sorted(sides, key=self.compute_degree)
        divisor, dividend = self._factor_polynomial(lower), self._factor_polynomial(upper)
        step = self.compute_degree(upper) - self.compute_degree(lower)
        if not step or divisor.powers.keys() & dividend.powers.keys():
            return None

        def homogenize(value: Product) -> Product:
            result = Product(value.constant)
            for factor, exponent in value.powers.items():
                degree = self.compute_degree(factor)
                gaps = {m: divmod(degree - self.compute_monomial_degree(m), step) for m in factor.terms}
                count = max(gaps.values())[0]
                total = Polynomial.from_sum(
                    Polynomial({m: c}) * upper ** gaps[m][0] * lower ** (count - gaps[m][0])
                    for m, c in factor.terms.items()
                )
                if not total or any(remainder for _, remainder in gaps.values()):
                    raise UnsupportedRadicalError("a factor cannot be made homogeneous")
                result *= (self._factor_polynomial(total) * divisor**-count) ** exponent
            return result

        unit = dividend * divisor**-1
        summands = [replace(s, coefficient=homogenize(s.coefficient), power=homogenize(s.power)) for s in self.summands]
        degrees = [self.compute_radical_degree(Radical(s.coefficient, s.power, s.order)) for s in summands]
        max_order = max(2, *(summand.order for summand in summands))
        for index, (summand, degree) in enumerate(zip(summands, degrees, strict=True)):
            count = (max(degrees) - degree) / step
            if (order := lcm(summand.order, int(count.q))) > max_order:
                return None
            power = summand.power ** (order // summand.order) * unit ** int((count * order).p)
            self._require_signs([*power.powers, *summand.coefficient.denominator_factors])
            summands[index] = replace(summand, power=power, order=order)
        result = copy(self)
        result.summands, result.hypotheses, result.normalization = summands, inequalities, equation
        return result

    def _collect_summands(self, goal: Polynomial) -> Iterator[Summand]:
        groups: dict[Monomial, list[tuple[Polynomial, Product]]] = defaultdict(list)
        for term, roots, coefficient in self._split_terms(goal):
            groups[roots].append((term, coefficient))
        for roots, parts in groups.items():
            if (total := self._add_products([coefficient for _, coefficient in parts])) is None:
                raise UnsupportedRadicalError("terms of the goal cancel")
            order = lcm(*[self._orders[name] for name in roots])
            if order > _MAX_ORDER:
                raise UnsupportedRadicalError(f"a root has order {order}, above {_MAX_ORDER}")
            power = prod((self._get_radicand(name) ** (order // self._orders[name]) for name in roots), start=Product())
            self._require_signs([*power.powers, *total.denominator_factors])
            yield Summand(Polynomial.from_sum(term for term, _ in parts), total, roots, order, power)

    def _split_terms(self, polynomial: Polynomial) -> Iterator[tuple[Polynomial, Monomial, Product]]:
        """Yield parts of `polynomial`, each with a monomial in the roots and its coefficient, a rational function."""
        groups: dict[Monomial, dict[Monomial, fmpq]] = defaultdict(dict)
        for monomial, value in polynomial.terms.items():
            special = tuple(name for name in monomial if isinstance(name, Atom) or name in self._orders)
            groups[special][tuple(name for name in monomial if name not in special)] = value
        for special, terms in groups.items():
            coefficient, exponents = self._factor_polynomial(Polynomial(terms)), dict.fromkeys(sorted(self._orders), 0)
            for name in special:
                if isinstance(name, Atom):
                    roots, divisor = self._convert_product(name.head)
                    coefficient *= divisor**-1
                    exponents.update({root: exponents[root] - roots.count(root) for root in roots})
                else:
                    exponents[name] += 1
            for name, exponent in exponents.items():
                if count := exponent // self._orders[name]:
                    coefficient *= self._get_radicand(name) ** count
            roots = tuple(name for name, exponent in exponents.items() for _ in range(exponent % self._orders[name]))
            yield Polynomial(terms) * Polynomial({special: 1}), roots, coefficient

    def _convert_product(self, polynomial: Polynomial) -> tuple[Monomial, Product]:
        """Return `polynomial` as one monomial in the roots times a rational function."""
        parts = list(self._split_terms(polynomial))
        total = self._add_products([coefficient for *_, coefficient in parts])
        if len({roots for _, roots, _ in parts}) != 1 or total is None:
            raise UnsupportedRadicalError("a denominator is a sum of roots")
        return parts[0][1], total

    def _get_radicand(self, name: str) -> Product:
        return self._convert_product(self._context.definitions[name][0])[1]

    def _add_products(self, products: Sequence[Product]) -> Product | None:
        """Return the sum of `products`, or None if it is 0."""
        if len(products) == 1:
            return products[0]
        common = compute_common_denominator(products)
        total = Polynomial.from_sum((part * common).numerator for part in products)
        return self._factor_polynomial(total) * common**-1 if total else None

    def _factor_polynomial(self, polynomial: Polynomial) -> Product:
        """Factor the nonzero `polynomial`. A factor of known sign is made nonnegative."""
        powers = {}
        for factor, multiplicity in factor_polynomial(polynomial):
            factor = compute_primitive_part(factor)
            powers[-factor if self._estimate_sign(factor) < 0 else factor] = multiplicity
        monomial, value = next(iter(polynomial.terms.items()))
        return Product(value / Product(powers=powers).numerator.terms[monomial], powers)

    def _estimate_sign(self, factor: Polynomial) -> int:
        """Return the sign that `factor` has on the samples, or 0 if it changes. Without samples, the sign is proved."""
        if factor not in self._signs:
            if samples := self._context.samples:
                values = samples.compute_signs(factor)
                sign = 1 if not (values < 0).any() else 0 if (values > 0).any() else -1
            else:
                sign = next((sign for sign in (1, -1) if self.is_nonnegative(factor * sign)), 0)
            self._signs.update({factor: sign, -factor: -sign})
        return self._signs[factor]

    def is_nonnegative(self, factor: Polynomial) -> bool:
        return self._context.prove_sign(factor, ">=") is not None

    def _require_signs(self, factors: Iterable[Polynomial]) -> None:
        if not all(map(self.is_nonnegative, factors)):
            raise UnsupportedRadicalError("a factor changes sign")

    def get_coefficient_sign(self, radical: Radical) -> int:
        """Return the estimated sign of the coefficient of `radical`, or 0 if it is not known."""
        is_known = all(k % 2 == 0 or self._estimate_sign(f) > 0 for f, k in radical.coefficient.powers.items())
        return (1 if radical.coefficient.constant > 0 else -1) * is_known
