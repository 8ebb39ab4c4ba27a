"""The lemma behind the guarantee for a set of labels, for all sizes. docs/guarantees.md derives its constant."""

from functools import cache

from sospf.kernel import Formula, Index, Proof, Statement, Term, Theorem, make_delta, rules
from sospf.language.tensors import Sum, Value, boolean, dot, for_all, indices, norm2, parameter, parameters
from sospf.tactics import Lemma, at

(i, j), (c, e, f), label = indices("i j", "n"), indices("c e f", "k"), Index("l", "labels")
X, L = parameter("X", "n", "d"), parameter("L", "labels", "n")  # the points, and the indicator of each label
s, b = parameter("s", "k", "n"), parameter("b", "k", "d")  # the indicator and the centre of each true cluster
v, z = parameters("v z", "d")
pair_error, separation, moment_bound = parameters("pair_error separation moment_bound")
# A bounds the moments of same-label differences, R the size of a label, and alpha and beta weigh a triangle inequality.
A, R, alpha, beta = parameters("A R alpha beta")
x, y, w = parameters("x y w")

label_size, cluster_count = Sum(j, L[label, j]), Sum(c, 1)
pair_count = Sum(label, label_size * (label_size - 1))
same_label = L[label, i] * L[label, j]


def sum_label_moments(direction: Value) -> Term:
    """Return the sum of ⟨X_i − X_j, `direction`⟩⁴ over the ordered pairs of points with the same label."""
    return Sum(label, i, j, same_label * dot(X[i] - X[j], direction) ** 4)


_cluster_moment = Sum(i, s[c, i] * dot(X[i] - b[c], v) ** 4)
_distinct, _distance = 1 - make_delta(c, e), norm2(b[c] - b[e])
_overlap = Sum(label, Sum(i, L[label, i] * s[c, i]) * Sum(j, L[label, j] * s[e, j]))
# Twice the bound on the number of mixed pairs, times separation⁴.
total_bound = (cluster_count - 1) * (4 * alpha * R * moment_bound * Sum(i, 1) + beta * A * cluster_count)

_CHECKED: dict[str, Formula] = {
    "indicator": for_all(label, i, boolean(L[label, i])),
    "disjoint": for_all(i, Sum(label, L[label, i]) <= 1),
    "size": for_all(label, label_size <= R),
    "moment": for_all(v, sum_label_moments(v) <= A * norm2(v) ** 2),
    "triangle": for_all(x, w, y, (x + w + y) ** 4 <= alpha * (x**4 + y**4) + beta * w**4),
    "count": cluster_count >= 1,
    "total": total_bound <= 2 * pair_error * separation**4 * pair_count,
}
_SIGNS = [alpha >= 0, beta >= 0, R >= 0, moment_bound >= 0, separation > 0]
_TRUTH: dict[str, Formula] = {
    "indicator": for_all(c, i, boolean(s[c, i])),
    "disjoint": for_all(i, Sum(c, s[c, i]) <= 1),
    "moment": for_all(c, v, _cluster_moment <= moment_bound * Sum(i, s[c, i]) * norm2(v) ** 2),
    "separated": for_all(c, e, _distinct * _distance >= _distinct * separation**2),
}


@cache
def prove_pair_lemma() -> Proof:
    """Prove that at most the share `pair_error` of the same-label pairs joins two different true clusters."""
    lemma = Lemma(_CHECKED, _SIGNS, _TRUTH)
    pair_bound = _bound_overlap(lemma)
    coverage = _sum_over(at(_TRUTH["disjoint"], {}), i)
    total = rules.add(
        _sum_over(pair_bound, c, e),
        lemma.times(coverage, _CHECKED["count"], 4 * alpha * R * moment_bound),
        lemma.as_theorem(_CHECKED["total"]),
    )
    goal = Sum(c, e, _distinct * _overlap) <= pair_error * pair_count
    theorem = rules.divide(total, lemma.times(rules.number(2), *[separation > 0] * 4), goal)
    return Proof(Statement(lemma.hypotheses, goal), theorem)


def _bound_overlap(lemma: Lemma) -> Theorem:
    """Bound the pairs between true clusters c and e, by taking z = b_c − b_e in `_bound_overlap_along`."""
    bound = 2 * alpha * R * moment_bound * Sum(i, s[c, i] + s[e, i]) + beta * A
    directional = _distinct * (bound * norm2(z) ** 2 - 2 * _overlap * dot(b[c] - b[e], z) ** 4) >= 0
    along = at(rules.restate(_bound_overlap_along(lemma), directional), {z: b[c] - b[e]})
    goal, gap = _distinct * (bound - 2 * _overlap * separation**4) >= 0, _distance - separation**2
    distinct = rules.restate(rules.square(_distinct), _distinct >= 0)

    is_separated, squared = rules.assume(gap >= 0), lemma.times(separation > 0, separation > 0)
    positive = rules.add(is_separated, squared)
    divided = rules.divide(
        along, rules.multiply(positive, positive), _distinct * (bound - 2 * _overlap * _distance**2) >= 0
    )
    excess = lemma.times(distinct, 2 * _overlap, is_separated, rules.add(positive, squared))
    # Centres closer than `separation` have c = e.
    equal = rules.divide(at(_TRUTH["separated"], {}), rules.assume(-gap > 0), -_distinct >= 0)
    vanishing = rules.scale(rules.antisymmetry(distinct, equal), bound - 2 * _overlap * separation**4)
    return rules.cases(rules.restate(rules.add(divided, excess), goal), vanishing, gap)


def _bound_overlap_along(lemma: Lemma) -> Theorem:
    """Sum the triangle inequality for the path b_c, X_i, X_j, b_e along z, over the same-label pairs in c × e."""
    steps = dot(b[c] - X[i], z), dot(X[i] - X[j], z), dot(X[j] - b[e], z)
    triangle = at(_CHECKED["triangle"], dict(zip((x, w, y), steps, strict=True)))
    paths = _sum_over(lemma.times(triangle, same_label * s[c, i] * s[e, j]), label, i, j)

    # A point has at most one label, and so at most R partners.
    weight = s[c, i] * steps[0] ** 4
    partners = _sum_over(lemma.times(lemma.have(s[e, j] <= 1), same_label * weight), label, i, j)
    sizes = _sum_over(lemma.times(_CHECKED["size"], L[label, i] * weight), label, i)
    labels = _sum_over(lemma.times(_CHECKED["disjoint"], R * weight), i)
    first = lemma.times(alpha, rules.add(partners, sizes, labels, lemma.times(R, at(_TRUTH["moment"], {v: z}))))
    ends = rules.add(paths, first, at(first, {c: e, e: c}))

    # For c ≠ e, the pairs in c × e and those in e × c are disjoint, so each set has half of the sum.
    distinct = rules.square(_distinct)
    others = _sum_over(lemma.times(*[rules.square(1 - make_delta(f, g)) for g in (c, e)], s[f, i]), f)
    disjoint = rules.add(
        rules.multiply(distinct, rules.add(others, at(_TRUTH["disjoint"], {}))),
        *[lemma.times(distinct, s[g, i], lemma.have(s[h, j] <= 1)) for g, h in ((c, e), (e, c))],
    )
    halves = _sum_over(lemma.times(disjoint, same_label * steps[1] ** 4), label, i, j)
    middle = rules.add(halves, rules.multiply(distinct, at(_CHECKED["moment"], {v: z})))
    return rules.add(rules.multiply(rules.number(2), distinct, ends), lemma.times(beta, middle))


def _sum_over(theorem: Theorem, *summed: Index) -> Theorem:
    for index in reversed(summed):
        theorem = rules.sum_over(theorem, index)
    return theorem
