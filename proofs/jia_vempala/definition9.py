"""Definition 9 indexes its moment matrix by subsets, so Y_{I∪J} at I = J = {x} reads x² as x for every variable."""

from sospf.clustering.systems import mu
from sospf.kernel import Counterexample, Index, Proof, Statement
from sospf.language.tensors import for_all, outer, parameter, variable, variables
from sospf.tactics import Lemma, at
from sospf.tactics.instantiate import counterexample

from ..evidence import Role, evidence
from .printed import build_sought_system, compute_selection_values


@evidence("jv.definition9", Role.ERRATUM, t=(1, 2, 4))
def true_solution(t: int, point: int = 2) -> Counterexample:
    """A solution of 𝒜 with μ̂ = 2 gives the minor [[1, μ̂], [μ̂, μ̂]] a negative determinant."""
    a = Index("a", "d")
    statement = Statement(build_sought_system(t), for_all(a, mu[a] - mu[a] ** 2 >= 0))
    return counterexample(statement, {"n": 1, "d": 1}, compute_selection_values([point], [0]))


@evidence("jv.definition9", Role.REPAIR)
def by_monomials() -> Proof:
    """If Y_IJ is the product of the monomials I and J at a real point, then Y is PSD, for any set of monomials."""
    monomial, c = parameter("monomial", "I"), variable("c", "I")
    Y = parameter("Y", "I", "I", symmetric=True)
    moments = outer(monomial, monomial) == Y
    lemma = Lemma(moments)
    chain = lemma.chain(c @ Y @ c).eq(c @ outer(monomial, monomial) @ c, moments).eq((c @ monomial) ** 2).ge(0)
    return lemma.qed(for_all(c, c @ Y @ c >= 0), chain)


@evidence("jv.theorem10", Role.NOTE)
def boolean_means() -> list[Proof]:
    """If the minor [[1, Y_x], [Y_x, Y_x]] of Definition 9 is PSD, then 0 ≤ Y_x ≤ 1, whatever the variable x."""
    y, (a, b) = parameter("Y_x"), variables("a b")
    minor = for_all(a, b, a**2 + 2 * y * a * b + y * b**2 >= 0)
    lemma = Lemma(minor)
    return [lemma.qed(y >= 0, at(minor, {a: 0, b: 1})), lemma.qed(y <= 1, at(minor, {a: 1, b: -1}))]
