"""From a curve on which an objective tends to -∞, a point at which it is below any given bound, with proofs."""

from collections.abc import Iterator

from flint import fmpq

from sospf.kernel import Formula, Polynomial, Substitution, Symbol, Term, Theorem, Unbounded, as_term, rules

_S, _U = map(Polynomial.from_variable, "su")  # u stands for the square of the bound, and below w for 1/s


def derive_point_below(claim: Unbounded, bound: Term) -> tuple[dict[str, Term], list[Theorem]]:
    """The curve at s = start·(1 + bound²), and theorems that there each hypothesis holds, and objective < bound."""
    curve = {
        name: Polynomial({("s",) * power + ("w",) * -power: c for power, c in series.items()})
        for name, series in claim.curve.items()
    }
    gain = -claim.objective.expanded.substitute(curve)
    given = [
        _SignClaim(hypothesis.polynomial.substitute(curve), hypothesis.relation) for hypothesis in claim.hypotheses
    ]
    for start in _iterate_start_values():
        signs = [*given, _SignClaim(gain - _S * (1 / start), ">=")]
        if all(sign.has_evident_sign(start) for sign in signs):
            break
    s = start * (1 + bound**2)
    curve_point = Substitution({Symbol("s"): s, Symbol("w"): 1 / s})
    *theorems, margin = (sign.derive_theorem(start, bound, curve_point) for sign in signs)
    # The objective is at most -1 - bound², which is less than the bound.
    strict_bound = rules.add(margin, rules.square(bound + fmpq(1, 2)), rules.number(fmpq(3, 4)))
    return {name: curve_point.apply_to_term(as_term(series)) for name, series in curve.items()}, [
        *theorems,
        strict_bound,
    ]


def _iterate_start_values() -> Iterator[fmpq]:
    start = fmpq(1)
    while True:
        yield start
        start *= 2 * start


class _SignClaim:
    """The claim `series relation 0`, where series·s^power = cleared + quotient·(s·w - 1)."""

    def __init__(self, series: Polynomial, relation: str) -> None:
        self.series, self.relation = series, relation
        self.power = max((monomial.count("w") for monomial in series.terms), default=0)
        terms = [(m.count("s") + self.power - m.count("w"), m.count("w"), c) for m, c in series.terms.items()]
        self.cleared = Polynomial.from_terms((("s",) * left, c) for left, _, c in terms)
        self.quotient = Polynomial.from_terms(
            (("s",) * (left + k) + ("w",) * k, c) for left, pairs, c in terms for k in range(pairs)
        )

    def has_evident_sign(self, start: fmpq) -> bool:
        """Whether every coefficient in u has the claimed sign, which holds for large enough `start`."""
        terms = self._shift_series(start).terms
        return all(c > 0 for c in terms.values()) and rules.satisfies_relation(terms.get((), fmpq(0)), self.relation)

    def derive_theorem(self, start: fmpq, bound: Term, curve_point: Substitution) -> Theorem:
        square, s = rules.square(bound), curve_point.apply_to_term(as_term(_S))
        positive = rules.multiply(rules.number(start), rules.add(rules.number(1), square))
        parts = [
            rules.multiply(rules.number(c), *[square] * len(m)) for m, c in self._shift_series(start).terms.items()
        ]
        product = rules.add(
            *parts, rules.scale(rules.reciprocal(positive, s), curve_point.apply_to_term(as_term(self.quotient)))
        )
        goal = Formula(curve_point.apply_to_term(as_term(self.series)), self.relation, 0)
        return rules.divide(product, rules.multiply(*[positive] * self.power), goal)

    def _shift_series(self, start: fmpq) -> Polynomial:
        return self.cleared.substitute({"s": (_U + 1) * start})
