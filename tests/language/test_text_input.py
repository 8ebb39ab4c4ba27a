"""The parser, its limits, and the printer that it must read back."""

import random
import subprocess
import sys

import pytest
from flint import fmpq

from sospf import SosProgram, System, minimize, prove
from sospf.kernel import InputError, LimitError, PointModel, Polynomial
from sospf.language.inputs import read_formulas, read_polynomial, read_problem, read_statement, read_term
from sospf.language.printing import show
from sospf.prover.programs import lie_derivative

x, y = Polynomial.from_variable("x"), Polynomial.from_variable("y")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x^2 + x**3", x * x + x**3),
        ("0.1*x + 1e-12", x * fmpq(1, 10) + fmpq(1, 10**12)),
        (".5 + 2. + 1.5E2", Polynomial.from_constant(fmpq(305, 2))),
        ("2x y - 3(x + 1)(x - 1)", 2 * x * y - 3 * x * x + 3),
        ("x^2y^3", x**2 * y**3),
        ("x² − 2·x×y + y¹⁰", x**2 - 2 * x * y + y**10),
        ("-x^2", -(x**2)),
        ("-2^2 + (-2)^2", Polynomial({})),
        ("x - -y * -1", x - y),
        ("x/2/3 + 1/2*y", x * fmpq(1, 6) + y * fmpq(1, 2)),
        ("10^-3 + 2^(2*3) + 10⁻¹", Polynomial.from_constant(fmpq(64101, 1000))),
        ("x^{2} + 2[x + y] \\cdot y", x * x + 2 * x * y + 2 * y * y),
        ("x^2/2 + x^3/2 + x^(1)/2 + x¹/2", (x**2 + x**3) * fmpq(1, 2) + x),
        ("x(x + 1)", x * x + x),
        ("x\u00a0+\ty\n", x + y),
        ("(-1)^99999999999", Polynomial.from_constant(-1)),
    ],
)
def test_expressions(text, expected):
    assert read_polynomial(text) == expected


@pytest.mark.parametrize(
    "name", ["E", "I", "N", "S", "O", "lambda", "beta", "pi", "μ", "μ̂", "ϵ", "ℓ", "x_1", "p[3]", "A[0,1]", "_"]
)
def test_any_identifier_is_a_variable(name):
    assert read_polynomial(f"2*{name}^2") == 2 * Polynomial.from_variable(name) ** 2


def test_spellings_that_look_alike_are_one_name():
    assert not read_polynomial("x₁ - x1 + x_{2} - x_2 + \u00b5 - \u03bc + A[0, 1] - A[0,1]")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0 <= x <= 1", ["x >= 0", "x <= 1"]),
        ("x ≥ y > 0", ["x >= y", "y > 0"]),
        ("a, b, c > 0", ["a > 0", "b > 0", "c > 0"]),
        ("x == 1 and y = 2; z ≤ 3", ["x = 1", "y = 2", "z <= 3"]),
        ("x >= 0, y >= 0", ["x >= 0", "y >= 0"]),
    ],
)
def test_hypotheses(text, expected):
    assert [show(formula) for formula in read_formulas(text)] == expected


@pytest.mark.parametrize(
    ("text", "column", "first", "second"),
    [
        ("1/2x >= 0", 4, "(1/2)*x", "1/(2*x)"),
        ("y + a/b(c + b) >= 0", 8, "(a/b)*(c + b)", "a/(b*(c + b))"),
        ("x^2^3 >= 0", 4, "(x^2)^3", "x^(2^3)"),
        ("x^2 + y^2 >= 2xy", 15, "x*y", "one variable xy"),
        ("a^2 + b^2 + c^2 >= ab + bc + ca", 20, "a*b", "one variable ab"),
        ("x^1/2 <= x", 4, "(x^1)/2", "x^(1/2)"),
        ("1 + 3*x**1/3 <= x", 11, "(x^1)/3", "x^(1/3)"),
        ("(x + y)^-1/n <= x", 11, "((x + y)^-1)/n", "(x + y)^(-1/n)"),
        ("a*b + b*c + c*a >= 3, abc = 1", 23, "a*b*c", "one variable abc"),
        ("xy = 2*x*y", 1, "x*y", "one variable xy"),
        ("f(x) >= 0", 1, "f*(...)", "function"),
        ("2e-3 + 5e >= 0", 1, "2*10^(-3)", "2*e-3"),
        ("0 <= x, y <= 1", 1, "both bounds", "each side"),
    ],
)
def test_two_readings_are_rejected_with_both(text, column, first, second):
    with pytest.raises(InputError, match=f"column {column}: .*two readings") as caught:
        read_formulas(text)
    assert first in str(caught.value) and second in str(caught.value)


def test_a_joined_name_is_a_variable_when_a_hypothesis_defines_it():
    assert [symbol.name for symbol in read_statement("xy >= 0", "xy = x*y").symbols] == ["x", "xy", "y"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("ϵ", "ε"),
        ("ϕ", "φ"),
        ("ℓ", "l"),
        ("x₁", "x_1"),
        ("x1", "x_{1}"),
        ("xᵢ", "x_i"),
        ("x", "\u0445"),
        ("A", "\u0391"),
        ("x", "𝑥"),
        ("mu_1", "μ₁"),
        ("varepsilon", "ε"),
        ("lambda", "λ"),
    ],
)
def test_similar_names_are_rejected_with_both_spellings(first, second):
    with pytest.raises(InputError, match="two readings") as caught:
        read_statement(f"1 + {first} >= 0", f"{second} >= 0")
    message = str(caught.value).split("\n")[0]
    assert message.startswith(f"hypothesis 1, column 1: {second} ") and f"beside {first} " in message


def test_distinct_names_are_accepted():
    names = ["a", "α", "A", "v", "ν", "p", "ρ", "δ", "Δ", "x_12", "x_1_2", "x[1]", "x1", "μ", "μ̂", "l", "I"]
    assert len(read_statement(" + ".join(names) + " >= 0").symbols) == len(names)


def read_from_file(goal, hypothesis, tmp_path):
    (tmp_path / "input.sos").write_text(f"given {hypothesis}\nprove {goal} >= 0\n", encoding="utf-8")
    return read_problem(tmp_path / "input.sos")


@pytest.mark.parametrize(
    "read",
    [
        lambda term, hypothesis, _: prove(f"{term} >= 0", given=hypothesis),
        lambda term, hypothesis, _: prove(read_term(term) >= 0, given=hypothesis),
        lambda term, hypothesis, _: minimize(term, given=hypothesis),
        lambda term, hypothesis, _: System([hypothesis], term),
        lambda term, hypothesis, _: System({"first": f"{term} >= 0", "second": hypothesis}),
        lambda term, hypothesis, _: SosProgram("k").require(f"{term} >= k", hypothesis),
        read_from_file,
    ],
    ids=["prove", "kernel goal", "minimize", "objective", "named constraints", "program", "file"],
)
@pytest.mark.parametrize(("term", "hypothesis"), [("ϵ", "ε >= 0"), ("a*b + c", "abc = 1"), ("x_1", "x₁ >= 0")])
def test_every_entry_point_reads_its_parts_together(read, term, hypothesis, tmp_path):
    with pytest.raises(InputError, match="two readings"):
        read(term, hypothesis, tmp_path)


def test_text_is_checked_against_declared_names():
    with pytest.raises(InputError, match="c_1 beside c1"):
        SosProgram("c1").require("x^2 >= c_1")
    with pytest.raises(InputError, match="xy has two readings"):
        lie_derivative("x^2", {"x": "xy", "y": "1"})


@pytest.mark.parametrize("name", ["pi", "π", "Pi", "inf"])
def test_a_constant_name_is_a_variable_only_when_a_hypothesis_mentions_it(name):
    for read in (lambda: prove(f"{name} > x", given="x < 3"), lambda: minimize(name), lambda: System([], name)):
        with pytest.raises(InputError, match=f"{name} has two readings: .* or a variable"):
            read()
    assert show(read_statement(f"{name} > 3", f"{name} > 3.14").goal) == f"{name} > 3"


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        ("x +", 4, "found the end"),
        ("x^2 + 1", 8, "expected a relation"),
        ("x >= (y + 1", 6, "never closed"),
        ("x) >= 0", 2, "found ')'"),
        ("x $ y >= 0", 3, "found '$'"),
        ("x^y >= 0", 2, "exponent must be a number"),
        ("xⁿ >= 0", 1, "exponent must be a number"),
        ("(-2)^0.5 >= 0", 5, "negative number"),
        ("x/(1 - 1) >= 0", 3, "division by zero"),
        ("sqrt(x, y) >= 0", 1, "one argument"),
        ("sin x >= 0", 5, "expected an operator"),
        ("x^2 >= 0 for all x", 10, "expected an operator"),
        ("x >= 1,5", 7, "decimals take a point"),
        ("x >= 1 000", 8, "expected an operator"),
        ("x >= 1_000", 7, "no separator"),
        ("x != 0 != y", 8, "chain"),
        ("x < y > 0", 7, "one way"),
        ("x[i] >= 0", 2, "index"),
        ("__import__('os').getpid() >= 0", 12, "found"),
    ],
)
def test_errors_report_the_column(text, column, cause):
    with pytest.raises(InputError) as caught:
        read_statement(text)
    message, excerpt, caret = str(caught.value).split("\n")
    assert message.startswith(f"the goal, column {column}: ") and cause in message
    assert excerpt == f"  {text}" and caret == " " * (column + 1) + "^"


def test_a_goal_of_several_relations_is_their_conjunction():
    assert read_statement("0 <= x <= 1").goal == read_statement("x >= 0 and x <= 1").goal
    assert read_statement("0 <= x <= 1").goal != read_statement("x >= 0 or x <= 1").goal


@pytest.mark.parametrize(
    "text",
    [
        "(x+y+z+w+1)^99999",
        "(x+y+z+w+1)^200",
        "9^(9^(9^9))",
        "((9^999)^999)^999",
        "1e999999999999999999999",
        "1e-200000",
        "x^99999999999999999999",
        "x^" + "9" * 5000,
        "(" * 5000 + "x" + ")" * 5000,
        "*".join(["x^999"] * 1000),
        "*".join(f"(a{k} + b{k})" for k in range(60)),
        "+".join(["1e99999"] * 2000),
        "1" * 100_001,
    ],
    ids=lambda text: text[:24],
)
def test_too_large_an_input_is_rejected(text):
    with pytest.raises(LimitError):
        read_term(text)


def test_long_expanded_sums_are_read_completely():
    rng = random.Random(0)
    terms = [(rng.randint(-99, 99), rng.randrange(1000), rng.randrange(1000)) for _ in range(20_000)]
    text = "0" + "".join(f" {'-' if c < 0 else '+'} {abs(c)}/7*x{i}**2*x{j}" for c, i, j in terms)
    expected = Polynomial.from_terms((tuple(sorted([f"x{i}", f"x{i}", f"x{j}"])), fmpq(c, 7)) for c, i, j in terms)
    assert read_polynomial(text) == expected


def generate_expression(rng, depth):
    """A text that Python can also read, with its value at x = 2, y = -3/5."""
    if not depth:
        return rng.choice([("x", fmpq(2)), ("y", fmpq(-3, 5)), ("3", fmpq(3)), ("1", fmpq(1)), ("0.5", fmpq(1, 2))])
    (left, a), (right, b) = (generate_expression(rng, rng.randrange(depth)) for _ in range(2))
    options = [(f"{left} + {right}", a + b), (f"{left} - ({right})", a - b), (f"({left})*({right})", a * b)]
    options += [(f"-({left})^2", -(a**2)), (f"(-({left}))^3", -(a**3)), (f"{left} - 2/3*x^2*y", a + fmpq(8, 5))]
    return rng.choice([*options, (f"({left})/({right})", a / b)] if b else options)


def test_what_is_printed_reads_back_to_the_same_value():
    rng, point = random.Random(1), PointModel({}, {"x": 2, "y": fmpq(-3, 5)})
    for _ in range(400):
        text, value = generate_expression(rng, 5)
        term = read_term(text)
        assert point.ground_term(term).expanded.value == value, text
        assert point.ground_term(read_term(show(term))).expanded.value == value, (text, show(term))


@pytest.mark.parametrize(
    "text",
    [
        "3/2 - x - y >= 0",
        "x - x > 0",
        "x^2 + y^2 <= 1",
        "a/(b + c) + (a - b)^2*(a + b)/2 >= -(c - 1)^3",
        "x - (y - z) = 0",
    ],
)
def test_a_statement_prints_as_it_was_typed(text):
    assert show(read_statement(text)) == text


FUZZ = r"""
import random, resource
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
from sospf.kernel import InputError
from sospf.language.inputs import read_statement
from sospf.language.printing import show

WORDS = "x y xy e μ x[1] 0 1 2 99 999 1e9 1e99999 .5 + + - * * / ^ ^ ** ( ( ) ) [ ] { }".split()
WORDS += ">= < = , ² ⁻ ₁ \\ _ . é ½ \0 \ud800 ٣".split()
rng, accepted = random.Random(0), 0
for _ in range(6000):
    words = "( x + 2 * y ) ^ 2 / 3 - x ² >= 1e-3 * ( y - 1 )".split()
    for _ in range(rng.randint(1, 5)):
        place = rng.randrange(len(words) + 1)
        words[place : place + rng.randrange(3)] = rng.choices(WORDS, k=rng.randrange(3))
    text = rng.choice(["", " "]).join(words)
    try:
        statement = read_statement(text)
    except InputError:
        continue
    accepted += 1
    assert show(statement), text
print(accepted)
"""


def test_any_text_gives_a_statement_or_an_input_error():
    done = subprocess.run([sys.executable, "-c", FUZZ], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert 100 < int(done.stdout) < 5900


@pytest.mark.parametrize(
    "content",
    [
        b"given x^2 + y^2 <= 1\nprove 3/2 - x - y >= 0        # or: minimize x*y\n",
        b"\xef\xbb\xbf# a disc\r\n\r\n  Given: x^2 + y^2 <= 1\r\nPROVE\t3/2 - x - y >= 0",
        "prove 1.5 − x − y ≥ 0\rgiven x² + y² ≤ 1\r".encode(),
    ],
)
def test_a_file_with_bom_line_endings_and_unicode(tmp_path, content):
    (tmp_path / "disc.sos").write_bytes(content)
    problem = read_problem(tmp_path / "disc.sos")
    assert [formula.polynomial for formula in problem.given] == [1 - x * x - y * y]
    assert problem.goal.polynomial == fmpq(3, 2) - x - y


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"given x >= 0\nshow x >= 1\n", "line 2, column 1: a line must begin with"),
        (b"prove x >= 0\n\nprove x >= 1\n", "line 3, column 1: .* line 1 has one already"),
        (b"# nothing\nprove x + >= 0\n", "line 2, column 11"),
        (b"minimize x\n", "use `sospf minimize`"),
        (b"", "has no line"),
        ("prove x ≥ 0".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_is_rejected_with_the_cause(tmp_path, content, cause):
    (tmp_path / "bad.sos").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_statement(tmp_path / "bad.sos")
