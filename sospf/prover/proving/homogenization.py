"""Removes a normalisation such as a + b + c = 3, a·b·c = 1 or a + b = a·b, by making the goal homogeneous.

Rewriting by the equation would single out one variable. This keeps the symmetry, and may leave only affine
hypotheses, under which any nonzero multiplier is valid.
"""

from collections import defaultdict
from typing import NamedTuple

from flint import fmpq

from sospf.algebra.polynomials import factor_polynomial
from sospf.compiler.blocks import ZERO
from sospf.kernel import Formula, Monomial, Polynomial, Statement, Theorem, rules
from sospf.rounding.derivation import multiply_theorems

from .attempt import Attempt
from .task import ProofTask
from .termwise import prove_termwise


class Reduction(NamedTuple):
    """`task` stands for an original one: its goal plus `zero` is the original goal times `factor` > 0."""

    task: ProofTask
    zero: Theorem | None = None
    factor: Theorem | None = None

    def restore_attempt(self, success: Attempt, goal: Formula) -> Attempt:
        """Convert `success`, which proves the goal of `task`, to a proof of the original `goal`."""
        if success.theorem and self.zero:
            total = rules.add(success.theorem, self.zero)
            success.theorem = rules.divide(total, self.factor, goal) if self.factor else rules.restate(total, goal)
            success.method += ", homogenised"
        return success


def simplify_hypotheses(task: ProofTask) -> Reduction | None:
    """Remove the inequalities that only exclude zeros, and a normalisation. Return None if `task` has neither."""
    facts = [fact for fact in task.facts if task.goal.relation == ">" or not _is_evident(fact.conclusion, task)]
    reduced = ProofTask(task.goal, facts) if len(facts) < len(task.facts) else task
    # Without affine hypotheses, a strict inequality may be needed to exclude an isolated point.
    return homogenize_task(reduced) or (Reduction(reduced) if reduced is not task and reduced.is_affine else None)


def homogenize_task(task: ProofTask) -> Reduction | None:
    """Return a homogeneous task, or None unless the only equation of `task` equates two forms of different degrees.

    Unless it sets a linear form to 1, the goal must be weak, and the inequalities must define a cone on which the
    higher form is nonnegative and the lower one is positive.
    """
    if len(task.equations) != 1 or not all(task.polynomials) or task.goal.relation == "=":
        return None
    components = _split_by_degree(task.equations[0])
    if len(components) != 2:
        return None
    lower, higher = components[min(components)], components[max(components)]
    ratio, step = -1 / next(iter(lower.terms.values())), higher.degree - lower.degree
    lower, higher, equation = lower * -ratio, higher * ratio, task.equation_theorems[0]
    has_sign = task.goal.relation == ">=" and _is_termwise_nonnegative(higher, task)
    if higher.degree > 1 and not (has_sign and all(len(_split_by_degree(g)) == 1 for g in task.inequalities)):
        return None
    if len({degree % step for degree in _split_by_degree(task.objective)}) != 1:
        return None
    stated = [fact.conclusion for fact in task.inequality_theorems if not fact.premises]
    positive = prove_termwise(Statement(stated, Formula(lower, ">", 0))) if lower.degree else None
    if lower.degree and not positive:
        return None

    def homogenize_polynomial(f: Polynomial, min_degree: int = 0) -> tuple[Polynomial, Polynomial, int]:
        """Return a form g, c and k with g = lower^k·`f` + c·(higher - lower), by Horner's rule."""
        parts = _split_by_degree(f)
        degrees = range(min(parts) + step, max(f.degree, min_degree) + 1, step)
        g, cofactor = parts[min(parts)], ZERO
        for count, degree in enumerate(degrees, 1):
            g, cofactor = g * higher + parts.get(degree, ZERO) * lower**count, cofactor * lower + g
        return g, cofactor, len(degrees)

    def homogenize_fact(fact: Theorem, min_degree: int = 0) -> Theorem:
        g, cofactor, count = homogenize_polynomial(fact.conclusion.polynomial, min_degree)
        formula = Formula(g, fact.conclusion.relation, 0)
        return rules.restate(rules.add(fact, rules.scale(equation, cofactor * ratio)), formula) if count else fact

    facts = [*map(homogenize_fact, task.inequality_theorems)]
    facts += [] if has_sign else [homogenize_fact(rules.number(1), 1)]
    goal, cofactor, count = homogenize_polynomial(task.objective)
    factor = multiply_theorems([positive] * count) if positive and count else None
    zero = rules.scale(equation, cofactor * -ratio)
    return Reduction(ProofTask(Formula(goal, task.goal.relation, 0), facts), zero, factor)


def _split_by_degree(polynomial: Polynomial) -> dict[int, Polynomial]:
    components: dict[int, dict[Monomial, fmpq]] = defaultdict(dict)
    for monomial, value in polynomial.terms.items():
        components[len(monomial)][monomial] = value
    return {degree: Polynomial(terms) for degree, terms in components.items()}


def _is_termwise_nonnegative(polynomial: Polynomial, task: ProofTask) -> bool:
    monomials = (m for g in task.inequalities if len(g.terms) == 1 for m, c in g.terms.items() if c > 0)
    nonnegative = {m[0] for m in monomials if len(m) == 1}
    return all(c > 0 and all(x in nonnegative or m.count(x) % 2 == 0 for x in m) for m, c in polynomial.terms.items())


def _is_evident(hypothesis: Formula, task: ProofTask) -> bool:
    """Return whether `hypothesis` is a nonlinear inequality whose weak form holds termwise, or as it is a square."""
    g = hypothesis.polynomial
    if hypothesis.relation == "=" or g.degree < 2:
        return False
    if _is_termwise_nonnegative(g, task):
        return True
    leading = max(g.terms, key=lambda monomial: (len(monomial), monomial))
    return g.terms[leading] > 0 and leading[::2] == leading[1::2] and all(k % 2 == 0 for _, k in factor_polynomial(g))
