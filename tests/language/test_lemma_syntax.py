"""Lemma files read as the statements that the Python API builds, and bad ones get a message with a position."""

import random
import re
import time
import tracemalloc
from contextlib import suppress
from pathlib import Path

import pytest

from sospf import (
    Expectation,
    InputError,
    LimitError,
    Sum,
    boolean,
    dot,
    for_all,
    indices,
    norm2,
    outer,
    parameter,
    symbols_of,
    trace,
    variable,
    variables,
)
from sospf.language.inputs import read_statement

HEADER = "sets n, d\nparameters X[n,d], epsilon\nvariables w[n], u[d], v[d], A[d,d]\n"
X, epsilon = parameter("X", "n", "d"), parameter("epsilon")
w, (u, v), A = variable("w", "n"), variables("u v", "d"), variable("A", "d", "d")
i, j = indices("i j", "n")
BOUND = for_all(v, Sum(i, dot(X[i], v) ** 2) <= epsilon / 2 * norm2(v))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("for all v[d]: sum_{i in n} dot(X[i], v)^2 <= epsilon/2*norm(v)^2", BOUND),
        ("∀ v: Σ_{i∈n} ⟨X[i], v⟩² ≤ ε/2·‖v‖²", BOUND),
        (r"\forall v \in \mathbb{R}^d: \sum_{i \in n} \langle X_i, v \rangle^2 \le \frac{\epsilon}{2} \|v\|^2", BOUND),
        (r"for all v: \sum_{i=1}^n \left\langle X_{i}, v \right\rangle^{2} \leq \frac12 \varepsilon\,\|v\|_2^2", BOUND),
        ("for all v: sum_i <X_i, v>^2\n    <= ||v||^2*epsilon/2  # a comment", BOUND),
        ("for all i in n: w_i in {0, 1}", boolean(w)),
        ("boolean(w)", boolean(w)),
        ("sum_i w[i] + 1 = n", Sum(w) + 1 == Sum(i, 1)),
        ("sum_{i, j in n} w_i w_j [i = j] > 0", norm2(w) > 0),
        (r"u^\top A v >= tr(A) + <A^T*u, v>", u @ A @ v >= trace(A) + dot(A.T @ u, v)),
        ("u v^T + 2 v⊗u = A", outer(u, v) + 2 * outer(v, u) == A),
        ("‖u‖^2‖v‖^4 >= 0", norm2(u) * norm2(v) ** 2 >= 0),
        ("A ⪯ u⊗u", A << outer(u, u)),
    ],
)
def test_spellings_give_the_expected_formula(text, expected):
    assert read_statement(f"{HEADER}given {text}\nprove 1 > 0").hypotheses == (expected,)


def test_a_pseudo_expectation_applies_to_arrays():
    text = HEADER + "given E is a pseudo-expectation of degree 2 in u\nE satisfies unit: ‖u‖² = 1\nprove ‖Ẽ[u]‖² <= 1"
    statement, (a,) = read_statement(text), indices("a", "d")
    expectation = Expectation("E", 2, symbols_of(u), [norm2(u) == 1])
    assert (statement.hypotheses, statement.goal) == ((expectation,), Sum(a, expectation(u[a]) ** 2) <= 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prove u*v >= 0", "two readings"),
        ("prove u^2 >= 0", "two readings"),
        ("prove A >= 0", "two readings"),
        ("prove A + 1 = A", "two readings"),
        ("prove 1/sum_i w[i]*2 >= 0", "two readings"),
        ("prove sum_k 1 >= 0", "two readings"),
        ("prove 1/2epsilon >= 0", "two readings"),
        ("variables w_i\nprove sum_{i in n} w_i >= 0", "two readings"),
        ("prove norm(u) >= 0", "even exponent"),
        ("prove ‖A‖_2^2 >= 0", "spectral norm"),
        ("prove sum_{i in n} w[i] + w[i] >= 0", "column 28: the index i is not bound"),
        ("prove for all a in d: w[a] >= 0", "expected an index over n"),
        ("prove z >= 0", "z is not declared"),
        ("variables y[k]", "k is not an index set"),
        ("variables u", "declared twice"),
        ("prove 1 > 0\n   by nothing", "line 5, column 7: nothing is no hypothesis"),
        ("have a: 1 > 0 by b\nhave b: 1 > 0\nprove 1 > 0", "only an earlier step"),
        ("given a: 1 > 0\nhave a: 1 > 0", "taken by line 4"),
        ("have 0 <= 1 >= 0", "point one way"),
        ('use "/etc/passwd"', "expected a .sos file"),
        ("import os", "must begin with a keyword"),
    ],
)
def test_bad_input_is_rejected_with_its_position(text, message):
    with pytest.raises(InputError, match=message) as error:
        read_statement(HEADER + text)
    assert re.search(r"line [45], column \d+", str(error.value))


def test_files_that_refer_to_each_other_are_rejected(tmp_path):
    (tmp_path / "a.sos").write_text('use "b.sos"\nprove 1 > 0')
    (tmp_path / "b.sos").write_text('include "a.sos"\nprove 1 > 0')
    with pytest.raises(InputError, match="refers to itself"):
        read_statement(tmp_path / "a.sos")


def test_the_number_of_included_files_is_limited(tmp_path):
    for level in range(30):
        (tmp_path / f"{level}.sos").write_text(f'include "{level + 1}.sos"\n' * 2 * (level < 29) + "prove 1 > 0")
    with pytest.raises(LimitError, match="number of files"):
        read_statement(tmp_path / "0.sos")


@pytest.mark.parametrize(
    "text",
    [
        "prove " + "sum_{i in n} " * 5000 + "1 >= 0",
        "prove " + "dot(" * 5000 + "u >= 0",
        "prove " + "‖" * 5000 + "u >= 0",
        "prove ‖u^{⊗999}‖^2 >= 0",
        "prove ‖" + "A*" * 3000 + "u‖^2 >= 0",
        "prove (sum_i w[i] + ‖u‖^2 + ‖v‖^2 + dot(u, v) + tr(A) + epsilon)^400 >= 0",
        "let z0 = u\n" + "".join(f"let z{k + 1} = z{k} + z{k}\n" for k in range(80)) + "prove ‖z80‖^2 >= 0",
    ],
    ids=range(7),
)
def test_input_past_a_limit_is_rejected(text):
    with pytest.raises(LimitError):
        read_statement(HEADER + text)


def test_mutated_files_are_read_or_rejected_within_caps(monkeypatch):
    directory = Path(__file__).parents[2] / "proofs/jia_vempala"
    monkeypatch.chdir(directory / "lemma20")
    paths = [*sorted(directory.glob("fact*/*.sos")), Path("subset_moments.sos"), Path("close_means.sos")]
    samples = [re.findall(r"\w+|\s+|.", re.sub("#.*", "", path.read_text(encoding="utf-8"))) for path in paths]
    extra_tokens = ["999", r"\frac", "⊗", "^T", "'", "{", "}", "|", "!=", "<<", "or", r"\sqrt"]
    vocabulary = [token for sample in samples for token in sample] + extra_tokens
    generator, rejected_count = random.Random(0), 0
    tracemalloc.start()
    try:
        for _ in range(120):
            tokens, start_time = list(generator.choice(samples)), time.process_time()
            for _ in range(generator.randint(1, 3)):
                position = generator.randrange(len(tokens))
                tokens[position : position + generator.randint(0, 2)] = generator.sample(
                    vocabulary, generator.randint(0, 2)
                )
            rejected_count += 1
            with suppress(InputError):
                read_statement("".join(tokens))
                rejected_count -= 1
            assert time.process_time() - start_time < 30
        assert tracemalloc.get_traced_memory()[1] < 500 * 2**20
    finally:
        tracemalloc.stop()
    assert 50 < rejected_count < 120
