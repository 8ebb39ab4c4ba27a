"""Match the triangle inequality against powers of sums, also under a sum and as a power of a norm."""

from collections.abc import Iterator, Sequence
from functools import partial, reduce

from flint import fmpq

from sospf.kernel import Term, Theorem, rules
from sospf.language.exponents import Power, get_min_power, is_even_power, normalize_power, to_degree
from sospf.prover.syntactic_bound import SignProver, collect_factors

from ..goal_instances import split_nested_sum
from ..power_laws import derive_tangent_inequality, derive_young_inequality, raise_inequality
from ..power_rewriting import PowerRewriter
from .derivations import multiply_terms, sum_term

_MAX_SUMMANDS = 6


def _list_summands(term: Term) -> list[Term]:
    return [part for arg in term.args for part in _list_summands(arg)] if term.op == "add" else [term]


def _split_power(factor: Term, count: int) -> tuple[Term, Power]:
    """Return the base and the exponent of `factor`^`count`."""
    return (
        (factor.args[0], normalize_power(count * factor.args[1])) if factor.op == "symbolic_power" else (factor, count)
    )


def _derive_power_mean(parts: Sequence[Term], exponent: Power, signs: SignProver) -> Theorem | None:
    """(Σa_r)^t ≤ k^(t−1)·Σa_r^t for the k `parts`, by the tangents at their mean. An odd t needs a_r ≥ 0."""
    count, total = len(parts), Term("add", parts)
    is_even = is_even_power(exponent) and get_min_power(exponent) >= 2
    if not 1 < count <= _MAX_SUMMANDS or not (
        is_even or (get_min_power(exponent) and all(map(signs.derive_sign, parts)))
    ):
        return None
    derive_tangent = derive_tangent_inequality if is_even else partial(derive_young_inequality, signs=signs)
    tangents = rules.add(*[derive_tangent(count * part, total, exponent) for part in parts])
    goal = total**exponent <= count ** (exponent - 1) * Term("add", [part**exponent for part in parts])
    return PowerRewriter(signs).restate_fact(rules.multiply(rules.number(fmpq(1, count)), tangents), goal)


def iterate_triangle_facts(term: Term, signs: SignProver) -> Iterator[tuple[str, Theorem]]:
    """Yield the triangle inequality for a power of a sum of terms, also under a sum and as a power of a norm."""
    if term.op == "sum":
        indices, body = split_nested_sum(term)
        factors = collect_factors(body)
        for position, factor in enumerate(factors):
            base, exponent = _split_power(*factor)
            rest = multiply_terms([b if k == 1 else b**k for b, k in factors[:position] + factors[position + 1 :]])
            sign, parts = signs.derive_sign(rest), _list_summands(base)
            if sign and to_degree(exponent) != 1 and (pointwise := _derive_power_mean(parts, exponent, signs)):
                total = reduce(rules.sum_over, reversed(indices), rules.multiply(sign, pointwise))
                sums = Term("add", [sum_term(indices, rest * part**exponent) for part in parts])
                bound = rules.restate(total, term <= len(parts) ** (exponent - 1) * sums)
                yield (f"the triangle inequality at exponent {to_degree(exponent)}", bound)
    elif term.op == "symbolic_power":
        base, exponent = _split_power(term, 1)
        if theorem := _derive_power_mean(_list_summands(base), exponent, signs):
            yield (f"the triangle inequality at exponent {to_degree(exponent)}", theorem)
    elif term.op == "power" and term.data > 1:
        base, exponent = term.args[0], term.data
        if theorem := _derive_power_mean(_list_summands(base), exponent, signs):
            yield (f"the triangle inequality at exponent {exponent}", theorem)
        for _, bound in iterate_triangle_facts(base, signs) if base.op == "sum" else ():
            large, small = bound.conclusion.left, bound.conclusion.right
            large_sign, small_sign = signs.derive_sign(large), signs.derive_sign(small)
            convexity = _derive_power_mean(_list_summands(large.args[-1]), exponent, signs)
            if large_sign and small_sign and convexity:
                constant = large.args[0] ** exponent
                scaled = rules.multiply(rules.number(constant.expanded.value), convexity)
                total = rules.add(raise_inequality(bound, large_sign, small_sign, exponent), scaled)
                name = f"the triangle inequality for a norm, to the power {exponent}"
                yield (name, rules.restate(total, term <= constant * convexity.conclusion.left))
