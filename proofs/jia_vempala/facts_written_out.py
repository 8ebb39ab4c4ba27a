"""Facts 16 to 19 of Jia and Vempala at concrete exponents, sizes or degrees. Their general forms are lemma files."""

from sospf.kernel import Expectation, Proof, Term
from sospf.language.exponents import Power
from sospf.language.tensors import Sum, boolean, dot, parameter, symbols_of, tensor_power, variable, variables
from sospf.tactics import Lemma
from sospf.tactics.inequalities import pseudo_cauchy_schwarz, pseudo_holder

from ..evidence import ALL, Role, evidence

x = variable("x", "d")


def build_generic_polynomial(name: str, degree: int) -> Term:
    """A polynomial in x of at most this degree, with a parameter for each coefficient."""
    return Term("add", [dot(parameter(f"{name}{k}", *["d"] * k), tensor_power(x, k)) for k in range(degree + 1)])


@evidence("jv.fact16", Role.PRINTED, t=(1, 2, 4, 8, 16))
def triangle(t: int) -> Proof:
    """(a + b)^t ≤ 2^(t−1)(a^t + b^t), found by the SDP as one Gram matrix."""
    a, b = variables("a b")
    lemma, goal = Lemma(), (a + b) ** t <= 2 ** (t - 1) * (a**t + b**t)
    return lemma.qed(goal, lemma.sos(goal))


@evidence("jv.fact17", Role.PRINTED, t=[1])
def second_form(t: int) -> Proof:
    """(Σp_i x_i)^t ≤ (Σp_i)^(t−1) Σp_i x_i^t, at the one power of two that is odd."""
    p, y = variables("p x", "n")
    return Lemma(boolean(p)).qed(dot(p, y) ** t <= Sum(p) ** (t - 1) * dot(p, y**t))


@evidence("jv.fact17", Role.NOTE, n=(1, 2, 3, 4))
def boolean_holder(n: int) -> list[Proof]:
    """Both forms at t = 2 for a few points, each found by one SDP."""
    p, y = variables("p x", n)
    lemma, goals = Lemma(boolean(p)), [dot(p, y) ** 2 <= Sum(p) * moment for moment in (Sum(y**2), dot(p, y**2))]
    return [lemma.qed(goal, lemma.sos(goal, degree=6)) for goal in goals]


@evidence("jv.fact18", Role.PRINTED, t=(ALL,))
def quadratic(t: Power) -> Proof:
    """For Ẽ of degree 4t in x, and p(x) any polynomial of degree 2, its coefficients written out.

    Ẽ needs the degree 2t·deg p, so the printed degree 4t covers polynomials p of degree at most 2.
    """
    lemma = Lemma(E := Expectation("E", 4 * t, symbols_of(x), []))
    return lemma.qed(pseudo_holder(lemma, E, build_generic_polynomial("p", 2), t))


@evidence("jv.fact19", Role.PRINTED, t=(1, 2, 4))
def polynomials(t: int) -> Proof:
    """For Ẽ of degree t in x, and any p(x) and q(x) of degree at most t/2, their coefficients written out."""
    lemma = Lemma(E := Expectation("E", t, symbols_of(x), []))
    return lemma.qed(pseudo_cauchy_schwarz(lemma, E, *(build_generic_polynomial(name, t // 2) for name in "pq")))
