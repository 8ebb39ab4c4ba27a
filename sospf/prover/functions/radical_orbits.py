"""Groups the radicals of a sum into orbits under its symmetries. The radicals of an orbit share one bound."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from sospf.algebra.automorphisms import Renaming
from sospf.compiler.blocks import as_polynomial
from sospf.kernel import Monomial, Polynomial, Theorem, rules
from sospf.rounding.derivation import multiply_theorems

from ..symmetries import rename_variables
from .derived_rules import require_theorem
from .radical_sums import RadicalSum
from .radical_terms import Product, Radical, Summand
from .root_context import RootContext

_MAX_GENERATOR_MONOMIALS = 27


@dataclass(frozen=True)
class BoundForm:
    """The goal is multiplied by `weight`, and the bounds have coefficients in the root variables `constants`.

    `inverts` applies to the lower bounds on square roots, and `is_compact` to the upper bounds on higher roots.
    """

    weight: Radical
    constants: Sequence[str]
    is_compact: bool = False
    inverts: bool = True


@dataclass(frozen=True)
class Orbit:
    """The images under `members` of `radical`, which is `summand` times the weight. `stabilizer` preserves it.

    The root t of `radical` is the monomial `root_names` in the `generators`, whose powers are their values.
    If `is_inverted`, the
    identity is multiplied by t/Q, for Q the factors of W that divide D: only then is s·t - p a square of low degree.
    If `is_upper_bound`, the identity bounds t from above, and needs no squares that are multiplied by t.
    If `is_compact`, t is the only generator, and the squares have only its lower powers.
    """

    tag: str
    summand: Summand
    radical: Radical
    members: list[Renaming]
    stabilizer: list[Renaming]
    identity_group: list[Renaming]  # The part of `stabilizer` that permutes the generators.
    generators: dict[str, Polynomial]
    root_names: Monomial
    is_inverted: bool
    is_upper_bound: bool
    is_compact: bool

    @property
    def root(self) -> Polynomial:
        return as_polynomial(self.root_names)

    @property
    def shared_factors(self) -> Product:
        powers = self.radical.coefficient.powers
        return Product(powers={f: 1 for f in self.radical.radicand.powers if powers.get(f, 0) < 0})

    def get_identity_factors(self) -> tuple[Polynomial, Polynomial]:
        """Return A and B such that the identity is s·A - p·B."""
        coefficient = self.radical.coefficient
        if not self.is_inverted:
            return coefficient.numerator * self.root, coefficient.denominator
        remainder = self.radical.radicand * self.shared_factors**-1
        return coefficient.numerator * remainder.numerator, (coefficient * self.shared_factors).denominator * self.root


def collect_orbits(context: RootContext, radical_sum: RadicalSum, form: BoundForm) -> list[Orbit]:
    """Return the orbits of the summands of `radical_sum` times the weight of `form`."""
    orbits, covered = list[Orbit](), set[Polynomial]()
    for summand in radical_sum.summands:
        if summand.lifted in covered:
            continue
        images = [rename_variables(summand.lifted, symmetry) for symmetry in context.symmetries]
        covered.update(images)
        radical = summand.multiply_by_root(form.weight)[0]
        sign = radical_sum.get_coefficient_sign(radical)
        is_compact = form.is_compact and sign < 0 and radical.order > 2
        is_inverted = form.inverts and sign > 0 and radical.order == 2 and bool(radical.radicand.powers)
        generators, root = dict[str, Polynomial](), list[str]()
        for factor, exponent in [(radical.radicand, 1)] if is_compact else _split_radicand(radical):
            derive_premise = partial(derive_nonnegative, context, factor)
            name = context.get_root_variable(factor.numerator, radical.order, derive_premise)
            generators[name] = factor.numerator
            root += [name] * exponent
        stabilizer = [symmetry for k, symmetry in enumerate(context.symmetries) if images[k] == summand.lifted]
        orbit = Orbit(
            tag=f"the bound {len(orbits)}",
            summand=summand,
            radical=radical,
            members=[symmetry for k, symmetry in enumerate(context.symmetries) if images[k] not in images[:k]],
            stabilizer=stabilizer,
            identity_group=[
                context.extend_symmetry(symmetry, list(generators))
                for symmetry in stabilizer
                if all(rename_variables(f, symmetry) in generators.values() for f in generators.values())
            ],
            generators=generators,
            root_names=tuple(sorted(root)),
            is_inverted=is_inverted,
            is_upper_bound=is_inverted or sign < 0,
            is_compact=is_compact,
        )
        orbits.append(orbit)
    return orbits


def derive_nonnegative(context: RootContext, factors: Product) -> Theorem:
    """Prove that the numerator of `factors`, whose signs `RadicalSum` has checked, is nonnegative."""
    signs = [require_theorem(context.prove_sign(f, ">=")) for f, count in factors.powers.items() for _ in range(count)]
    return multiply_theorems([rules.number(factors.constant)] * (factors.constant != 1) + signs)


def _split_radicand(radical: Radical) -> list[tuple[Product, int]]:
    """Return the radicand of each generator, and its exponent in the root. Only a few factors get their own."""
    radicand, constant = radical.radicand, Product(radical.radicand.constant)
    if not radicand.powers or radical.order ** len(radicand.powers) > _MAX_GENERATOR_MONOMIALS:
        return [(radicand, 1)] * (radical.order > 1)
    factors = sorted(radicand.powers.items(), key=lambda item: item[1])
    (first, exponent), *others = ((Product(powers={factor: 1}), exponent) for factor, exponent in factors)
    if exponent == 1 or constant == Product():
        return [(first * constant, exponent), *others]
    return [(constant, 1), (first, exponent), *others]
