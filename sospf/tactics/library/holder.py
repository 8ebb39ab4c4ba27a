"""Match Hölder's inequality, with Cauchy-Schwarz and the power means, against the exponents of a goal's sums."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, islice

from flint import fmpq, fmpq_mat

from sospf.kernel import Index, Polynomial, Substitution, Term, Theorem, rules
from sospf.kernel.polynomial import compute_common_denominator
from sospf.language.tensors import create_fresh_indices
from sospf.prover.syntactic_bound import SignProver, collect_factors
from sospf.rounding.derivation import add_theorems

from ..goal_instances import split_nested_sum
from .derivations import derive_holder, multiply_terms, sum_term

MAX_EXPONENT = 16
MAX_ODD_EXPONENT = 7  # The derivation has 2^t steps for odd t, and 2^(t/2) for even t.
_MAX_FACTORS = 4
_MAX_SUMS = 12
_MAX_SUBSETS = 300


@dataclass(frozen=True)
class _Summand:
    """A product of Boolean factors and of powers of other bases. Each base is identified by its normal form."""

    booleans: frozenset[Polynomial]
    exponents: frozenset[tuple[Polynomial, int]]


class HolderMatcher:
    """The sums among `terms` that range over `sets`, written as products of common bases."""

    def __init__(self, terms: Sequence[Term], sets: Sequence[str], signs: SignProver, scope: frozenset[Index]) -> None:
        self.signs = signs
        self.indices = create_fresh_indices(sets, [index.name for index in scope])
        self._bases: dict[Polynomial, Term] = {}
        nested = [
            (indices, body) for indices, body in map(split_nested_sum, terms) if [i.set for i in indices] == list(sets)
        ]
        self._summands = list(dict.fromkeys(self._factor_summand(*pair) for pair in nested))[:_MAX_SUMS]

    def iterate_facts(self) -> Iterator[tuple[str, Theorem]]:
        """Yield an instance for each sum whose exponents are a convex combination of those of other sums."""
        for target in self._summands:
            others = [s for s in self._summands if s.booleans <= target.booleans and s.exponents != target.exponents]
            points = list(dict.fromkeys([*[s.exponents for s in others], frozenset()]))
            subsets = (subset for size in range(2, _MAX_FACTORS + 1) for subset in combinations(points, size))
            for subset in islice(subsets, _MAX_SUBSETS if target.exponents else 0):
                vectors = [dict(point) for point in subset]
                multiplicities = _find_multiplicities(dict(target.exponents), vectors)
                if multiplicities and (theorem := self._derive_instance(target, vectors, multiplicities)):
                    count = sum(multiplicities)
                    yield "Cauchy-Schwarz" if count == 2 else f"Hölder's inequality at exponent {count}", theorem
                    for other in others:
                        if other.exponents in subset and (bound := self._drop_booleans(target.booleans, other)):
                            yield "the bound w ≤ 1 for a Boolean w", bound

    def _factor_summand(self, indices: Sequence[Index], body: Term) -> _Summand:
        renamed = Substitution(indices=dict(zip(indices, self.indices, strict=True))).apply_to_term(body)
        booleans, exponents = set(), dict[Polynomial, int]()
        for base, exponent in collect_factors(renamed):
            if not base.indices.isdisjoint(self.indices):
                key = -base.expanded if -base.expanded in self._bases else base.expanded
                if self.signs.derive_idempotence(self._bases.setdefault(key, base)):
                    booleans.add(key)
                else:
                    exponents[key] = exponents.get(key, 0) + exponent
        return _Summand(frozenset(booleans), frozenset(exponents.items()))

    def _build_product(self, exponents: dict[Polynomial, int]) -> Term:
        powers = [base if k == 1 else base**k for key, base in self._bases.items() if (k := exponents.get(key, 0))]
        return multiply_terms(powers)

    def _derive_instance(
        self, target: _Summand, vectors: Sequence[dict[Polynomial, int]], multiplicities: Sequence[int]
    ) -> Theorem | None:
        """The weight is the common divisor of the summands, and each quotient must be a t-th power."""
        count = sum(multiplicities)
        common = {key: min(vector.get(key, 0) for vector in vectors) for key in self._bases}
        quotients = [{key: vector.get(key, 0) - common[key] for key in common} for vector in vectors]
        if count > (MAX_ODD_EXPONENT if count % 2 else MAX_EXPONENT) or any(
            k % count for q in quotients for k in q.values()
        ):
            return None
        roots = [self._build_product({key: k // count for key, k in quotient.items()}) for quotient in quotients]
        weight_term = self._build_product(common | dict.fromkeys(target.booleans, 1))
        signs = [self._derive_sign(term) for term in [weight_term, *roots * (count % 2)]]
        if None in signs:
            return None
        weight, *root_signs = filter(None, signs)
        return derive_holder(self.indices, weight, list(zip(roots, multiplicities, strict=True)), root_signs)

    def _derive_sign(self, term: Term) -> Theorem | None:
        sign = self.signs.derive_sign(term)
        return sign and rules.restate(sign, term >= 0)

    def _drop_booleans(self, booleans: frozenset[Polynomial], summand: _Summand) -> Theorem | None:
        """Bound the sum of `summand` with all of `booleans` by its own sum, through 1 − ab = (1 − a) + a(1 − b)."""
        own = self._build_product(dict(summand.exponents) | dict.fromkeys(summand.booleans, 1))
        extra = [base for key, base in self._bases.items() if key in booleans - summand.booleans]
        parts = [self.signs.derive_sign(multiply_terms([own, *extra[:k], 1 - base])) for k, base in enumerate(extra)]
        if not parts or None in parts:
            return None
        total = reduce(rules.sum_over, reversed(self.indices), add_theorems(list(filter(None, parts))))
        return rules.restate(
            total, sum_term(self.indices, multiply_terms([*extra, own])) <= sum_term(self.indices, own)
        )


def _find_multiplicities(target: dict[Polynomial, int], vectors: Sequence[dict[Polynomial, int]]) -> list[int] | None:
    """Return the least positive integers a_k with Σa_k·`vectors`[k] = (Σa_k)·`target`, if they are unique."""
    keys = {key for vector in (target, *vectors) for key in vector}
    rows = [[vector.get(key, 0) for vector in (*vectors, target)] for key in keys] + [[1] * (len(vectors) + 1)]
    echelon, rank = fmpq_mat(rows).rref()
    if rank != len(vectors) or any(echelon[k, k] != 1 for k in range(rank)):
        return None
    weights: list[fmpq] = [echelon[k, rank] for k in range(rank)]
    denominator = compute_common_denominator(weights)
    return [int(weight * denominator) for weight in weights] if min(weights) > 0 else None
