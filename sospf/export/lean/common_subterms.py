"""Find the parts of an identity that Lean need not expand. The answer is a hint, which nothing trusts."""

from collections import Counter, defaultdict
from math import prod
from random import Random

from flint import fmpq

from sospf.kernel import Term
from sospf.kernel.terms import iterate_postorder

from .terms import is_structural

# An identity whose parts have no more terms than this in all is quickly expanded.
_MIN_TERM_COUNT = 200
_MAX_CANDIDATES = 80


def find_abstractable_subterms(left: Term, right: Term) -> list[Term]:
    """Parts that can be taken for variables, as the two sides still agree when they are given random values."""
    order = list(iterate_postorder([left, right], _get_children))
    if sum(len(term.expanded.terms) for term in order) <= _MIN_TERM_COUNT:
        return []
    shapes: dict[Term, Term] = {}
    first: dict[object, Term] = {}
    with_gram: set[Term] = set()  # A Gram form is proved as squares and stated as products: Lean sees two shapes.
    for term in order:
        key = (term.op, term.data, *[id(shapes[arg]) for arg in term.args]) if _get_children(term) else term.expanded
        shapes[term] = first.setdefault(key, term)
        if term.op == "gram" or not with_gram.isdisjoint(term.args):
            with_gram.add(term)
    distinct = list(first.values())
    uses = Counter([shapes[left], shapes[right], *(shapes[arg] for term in distinct for arg in _get_children(term))])
    shared = [term for term in distinct if uses[term] > 1 and len(term.expanded.terms) > 1 and term not in with_gram]

    random = Random(0)
    random_values: defaultdict[object, int] = defaultdict(lambda: random.getrandbits(32))
    leaves = {
        term: sum(c * prod(random_values[name] for name in monomial) for monomial, c in term.expanded.terms.items())
        for term in (distinct if shared else ())
        if not _get_children(term)
    }

    def sides_agree(hidden: set[Term]) -> bool:
        values = leaves | {term: random_values[id(term)] for term in hidden}
        for term in distinct:
            if term not in values:
                values[term] = _evaluate_node(term, [values[shapes[arg]] for arg in term.args])
        return bool(values[shapes[left]] == values[shapes[right]])

    hidden: set[Term] = set()
    for term in sorted(shared, key=lambda term: (-len(term.expanded.terms), -term.size))[:_MAX_CANDIDATES]:
        if sides_agree(hidden | {term}):
            hidden.add(term)
    visible = iterate_postorder(
        [shapes[left], shapes[right]], lambda t: () if t in hidden else [shapes[a] for a in _get_children(t)]
    )
    return [term for term in visible if term in hidden]


def _get_children(term: Term) -> tuple[Term, ...]:
    return term.args if is_structural(term) else ()


def _evaluate_node(term: Term, children: list[fmpq]) -> fmpq:
    match term.op:
        case "add":
            return sum(children)
        case "mul":
            return prod(children)
        case "power":
            return children[0] ** term.data
    return sum(term.data.matrix[r, c] * x * y for r, x in enumerate(children) for c, y in enumerate(children))
