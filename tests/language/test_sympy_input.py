"""SymPy objects mean what the same text does, or are refused."""

import pytest
import sympy as sp

from sospf import SosProgram, System, prove
from sospf.kernel import InputError, LimitError
from sospf.language.inputs import read_formulas, read_polynomial, read_statement
from sospf.language.printing import show

x, y = sp.symbols("x y")


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ((x - 2 * y) ** 3 / 7 + 1, "(x - 2*y)^3/7 + 1"),
        (0.1 * x + 1e-12, "x/10 + 1/10^12"),
        (sp.Float("0.123456789012345678901234567", 27) * x, "0.123456789012345678901234567*x"),
        (sp.Poly(x**2 + y, x, y), "x^2 + y"),
        (sp.Matrix([x, y]).T * sp.Matrix([x, y]), "x^2 + y^2"),
        (sp.IndexedBase("p")[3] * sp.MatrixSymbol("A", 2, 2)[0, 1], "p[3]*A[0,1]"),
        (sp.Symbol(r"\lambda_{1}") + sp.Symbol("E"), "lambda_1 + E"),
        (sp.Integer(10**5000) * x, "1e5000*x"),
        (sp.expand((x - 0.7) ** 2), "x^2 - 1.4*x + 0.49"),
        (sp.Poly((x - 0.7) ** 2, x), "x^2 - 1.4*x + 0.49"),
        (x / 3.0 + sp.Float(2 / 3, 3) + 1e300 * y, "0.333333333333333*x + 0.667 + 1e300*y"),
        (sp.Dummy("x") - x, "_x - x"),
    ],
    ids=range(12),
)
def test_expressions(expression, text):
    assert read_polynomial(expression) == read_polynomial(text)


def test_relations():
    given = [x <= 1, sp.Eq(x * y, 2), sp.Ne(x, y), (x > 0) & (y > 0)]
    assert set(read_formulas(given)) == set(read_formulas("x <= 1, x*y = 2, (x - y)^2 > 0, x > 0, y > 0"))


def test_assumptions_become_visible_hypotheses():
    a, b, c = sp.Symbol("a", positive=True), sp.Symbol("b", nonpositive=True), sp.Symbol("c", real=True)
    statement = read_statement(a * b + c <= c**2, [a > 0, "c >= 1"])
    assert sorted(map(show, statement.hypotheses)) == ["a > 0", "b <= 0", "c >= 1"]


@pytest.mark.parametrize(
    ("goal", "cause"),
    [
        (sp.Symbol("r", real=True) ** 2 >= 0, "into True"),
        (x == y, "into False"),
        (x**2 + 1, "expected a relation"),
        (x + sp.Symbol("x", real=True) >= 0, "two different SymPy symbols"),
        (sp.Symbol("n", integer=True) >= x, "all the reals"),
        (sp.Symbol("n", integer=False) >= x, "all the reals"),
        (sp.Symbol("n", algebraic=True) >= x, "all the reals"),
        (sp.Ge(sp.Symbol("n", finite=False), x, evaluate=False), "all the reals"),
        (2**x >= 0, "must be a number"),
        (sp.sin(x) >= 0, "sin"),
        (sp.pi * x >= 0, "pi"),
        (sp.Symbol("a b") >= 0, "not a name"),
        ((x > 0) ^ (y > 0), "Xor"),
        (None, "NoneType"),
    ],
)
def test_invalid_input_is_rejected(goal, cause):
    with pytest.raises(InputError, match=f"the goal: .*{cause}"):
        read_statement(goal)


def test_a_hypothesis_that_python_compared_is_not_dropped():
    with pytest.raises(InputError, match=r"hypothesis 1: .*Eq"):
        read_statement(x >= 0, [x == y**2])


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ({"zero": False}, ["a^2 > 0"]),
        ({"extended_nonzero": True}, ["a^2 > 0"]),
        ({"extended_positive": True}, ["a > 0"]),
        ({"extended_negative": True}, ["a < 0"]),
        ({"extended_nonnegative": True}, ["a >= 0"]),
        ({"extended_nonpositive": True}, ["a <= 0"]),
        ({"negative": False}, ["a >= 0"]),
        ({"nonnegative": False}, ["a < 0"]),
        ({"negative": False, "zero": False}, ["a > 0"]),
        ({"nonzero": False}, ["a = 0"]),
        ({"zero": True}, ["a = 0"]),
        ({"extended_real": True}, []),
        ({"complex": True}, []),
        ({"finite": True}, []),
    ],
    ids=str,
)
def test_every_sign_assumption_becomes_a_hypothesis(facts, expected):
    statement = read_statement(sp.Ge(sp.Symbol("a", **facts), x, evaluate=False))
    assert statement.hypotheses == read_formulas(expected)


def test_verdicts_follow_the_printed_input():
    a = sp.Symbol("a", zero=False)
    assert prove(sp.Gt(a**2, 0, evaluate=False), given=[sp.Ne(a, 0)]).status == "proved"
    assert prove(x**2 > 0).status == "refuted"
    assert prove(sp.expand((x - 0.7) ** 2) >= 0).status == "proved"


def test_a_collapsed_hypothesis_on_a_text_variable_is_rejected():
    with pytest.raises(InputError, match="may have constrained a"):
        read_statement("a^3 > 0", [sp.Symbol("a", positive=True) > 0])


def test_assumptions_apply_to_a_whole_system_or_requirement():
    a, c = sp.symbols("a c", nonnegative=True)
    assert System([a >= 0], a).formulas == list(read_formulas("a >= 0"))
    assert System({"bound": a <= 1}, a).constraints["assumptions"] == read_formulas("a >= 0")
    assert len(System(definitions=[sp.Eq(x, a + 1)]).definitions) == 1
    program = SosProgram([c])
    program.require(a + 1 >= c)
    statements = [requirement.statement for requirement in program.requirements]
    assert [statement.goal for statement in statements] == list(read_formulas("a + 1 >= c, c >= 0"))
    assert statements[0].hypotheses == read_formulas("a >= 0")


def test_names_are_compared_across_text_and_sympy():
    with pytest.raises(InputError, match="xy has two readings"):
        read_statement(x + y >= 2, "xy = 1")
    with pytest.raises(InputError, match=r"ε .* beside ϵ"):
        read_statement(sp.Symbol("ϵ") >= sp.Symbol("ε"))
    assert len(read_statement(x + y >= sp.Symbol("xy") + sp.Symbol("pi"), "xy = 1").symbols) == 4


def test_modular_coefficients_are_rejected():
    with pytest.raises(InputError, match="GF"):
        read_polynomial(sp.Poly(x + 1, x, modulus=5))


def test_size_limits_are_enforced():
    with pytest.raises(LimitError):
        read_polynomial((x + y + 1) ** 99999)
