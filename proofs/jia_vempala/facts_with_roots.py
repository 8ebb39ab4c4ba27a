"""Facts 18 and 19 of Jia and Vempala as printed, with their roots. They follow from the forms without roots."""

from fractions import Fraction

from sospf.kernel import Expectation, Proof, rules
from sospf.language.functions import sqrt
from sospf.language.tensors import symbols_of, variable, variables
from sospf.prover.functions.derived_rules import derive_power_comparison
from sospf.tactics import Lemma
from sospf.tactics.inequalities import pseudo_cauchy_schwarz, pseudo_holder

from ..evidence import Role, evidence


@evidence("jv.fact18", Role.NOTE, t=(2, 3, 4, 8))
def holder_with_root(t: int) -> Proof:
    """Ẽp^(2t−2) ≤ (Ẽp^2t)^((t−1)/t), for Ẽ of degree 2t in p. The order of a root is a number, so t is one."""
    p = variable("p")
    E = Expectation("E", 2 * t, symbols_of(p), [])
    lemma = Lemma(E)
    lower, higher = (rules.expect(rules.square(p**k), E) for k in (t - 1, t))
    root = E(p ** (2 * t)) ** Fraction(1, t)
    cofactor = sum(root ** (t * k) * E(p ** (2 * t)) ** (t - 2 - k) for k in range(t - 1))
    gap = rules.add(pseudo_holder(lemma, E, p, t), rules.scale(rules.root_power(higher, root), cofactor))
    bound = derive_power_comparison(gap, rules.multiply(*[rules.root_sign(higher, root)] * (t - 1)), lower, t)
    return lemma.qed(E(p ** (2 * t - 2)) <= E(p ** (2 * t)) ** Fraction(t - 1, t), bound)


@evidence("jv.fact19", Role.PRINTED)
def cauchy_schwarz_with_roots() -> Proof:
    """Ẽpq ≤ (Ẽp²)^½·(Ẽq²)^½, for Ẽ of degree 2 in p and q."""
    p, q = variables("p q")
    E = Expectation("E", 2, [*symbols_of(p), *symbols_of(q)], [])
    lemma = Lemma(E)
    signs = [rules.expect(rules.square(base), E) for base in (p, q)]
    return lemma.qed(E(p * q) <= sqrt(E(p**2)) * sqrt(E(q**2)), pseudo_cauchy_schwarz(lemma, E, p, q), *signs)
