"""Boolean and equality reduction: rewriting by equations, and the cofactors that undo it."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from flint import fmpq

from sospf.compiler.blocks import divide_monomial, multiply_monomials
from sospf.kernel import Monomial, Polynomial

Terms = dict[Monomial, fmpq]


class Rule(NamedTuple):
    """equation = scale · (lead - tail)."""

    position: int
    lead: Monomial
    scale: fmpq
    tail: Terms


def _get_order_key(monomial: Monomial) -> tuple[int, Monomial]:
    """Graded lexicographic, with later names greater. Being graded, rewriting never raises a degree."""
    return len(monomial), monomial[::-1]


class Quotient:
    """Polynomials modulo some of the equations.

    It takes equations, shortest first, as long as their leading monomials share no variable. Those form a Gröbner
    basis (Buchberger's first criterion), so normal forms are unique, and reducing loses no proof of a given degree.
    """

    def __init__(self, equations: Sequence[Polynomial], max_terms: int | None = None) -> None:
        self.equations = equations
        self.rules: dict[str, Rule] = {}  # By each variable of the leading monomial.
        self.used: list[int] = []
        for position in sorted(range(len(equations)), key=lambda position: len(equations[position].terms)):
            terms = equations[position].terms
            if max_terms is not None and len(terms) > max_terms:
                break
            lead = max(terms, key=_get_order_key, default=())
            if lead and not any(name in self.rules for name in lead):
                tail = {monomial: -value / terms[lead] for monomial, value in terms.items() if monomial != lead}
                self.rules.update(dict.fromkeys(lead, Rule(position, lead, terms[lead], tail)))
                self.used.append(position)
        self.used.sort()
        self.unused = sorted(set(range(len(equations))) - set(self.used))
        self._normal_forms: dict[Monomial, Terms] = {}

    def get_leading_monomials(self, variables: Iterable[str]) -> set[Monomial]:
        """The leading monomials that lie within these variables."""
        names = set(variables)
        return {rule.lead for name in names if (rule := self.rules.get(name)) and names.issuperset(rule.lead)}

    def is_standard(self, monomial: Monomial) -> bool:
        return self._match_rule(monomial) is None

    def compute_normal_form(self, monomial: Monomial) -> Terms:
        if monomial not in self._normal_forms:
            self._normal_forms[monomial] = self._rewrite_terms({monomial: fmpq(1)})[0]
        return self._normal_forms[monomial]

    def reduce_polynomial(self, polynomial: Polynomial) -> Polynomial:
        return Polynomial(self._rewrite_terms(polynomial.terms)[0]) if self.rules else polynomial

    def compute_cofactors(self, polynomial: Polynomial) -> dict[int, Polynomial]:
        """Return c with `polynomial` = its normal form + Σ c[k] · equations[k]. No product exceeds its degree."""
        return {position: Polynomial(terms) for position, terms in self._rewrite_terms(polynomial.terms)[1].items()}

    def _match_rule(self, monomial: Monomial) -> tuple[Rule, Monomial] | None:
        for name in monomial:
            if (rule := self.rules.get(name)) and (rest := divide_monomial(monomial, rule.lead)) is not None:
                return rule, rest
        return None

    def _rewrite_terms(self, polynomial: Terms) -> tuple[Terms, dict[int, Terms]]:
        terms = dict(polynomial)
        cofactors: dict[int, Terms] = defaultdict(dict)
        # Greatest first, so that each monomial is rewritten once, with its final coefficient.
        pending = [
            (_get_order_key(monomial), monomial, match) for monomial in terms if (match := self._match_rule(monomial))
        ]
        heapq.heapify_max(pending)
        while pending:
            _, monomial, (rule, rest) = heapq.heappop_max(pending)
            value = terms.pop(monomial)
            if not value:
                continue
            cofactors[rule.position][rest] = value / rule.scale
            for part, coefficient in rule.tail.items():
                product = multiply_monomials(rest, part)
                if product not in terms and (match := self._match_rule(product)):
                    heapq.heappush_max(pending, (_get_order_key(product), product, match))
                terms[product] = terms.get(product, 0) + value * coefficient
        return {monomial: value for monomial, value in terms.items() if value}, cofactors
