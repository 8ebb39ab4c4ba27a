"""A priority queue of identities, ordered by estimated cost."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from math import comb

from sospf.compiler.bases import count_monomials
from sospf.compiler.blocks import Block, Multiple

from .ansatz import Ansatz, Form, Identity
from .task import ProofTask

_EXTRA_DEGREES = 16
_MAX_CONE_PRODUCTS, _MAX_PRODUCTS = 64, 3_000
# Costs are counted in unknowns.
_MAX_COST = 400_000
_OVERHEAD = 150  # The fixed cost of an attempt.
_BLOCK_COST = 3
# Factors on the cost of the forms that succeed less often.
_FORM_PENALTY = {Form.DIRECT: 1.0, Form.MULTIPLIER: 1.5, Form.EMPTY: 6.0}
_FAILURE_PENALTY = 1.3  # Applied after each failure, so that a family of cheap identities cannot starve the others.
_UNGRADED_PENALTY = 8.0
_FINITE_PENALTY = 6.0  # For a multiplier on a finite set, where a higher degree is always as strong.


@dataclass
class _Family:
    """Identities of one kind, by increasing degree. `reduction` is the last ratio of actual to estimated cost."""

    candidates: Iterator[tuple[int, Ansatz]]
    penalty: float
    reduction: float = 1.0
    estimate: int = 0
    ansatz: Ansatz | None = None

    def __post_init__(self) -> None:
        self.load_next_ansatz()

    def load_next_ansatz(self) -> None:
        self.estimate, self.ansatz = next(self.candidates, (0, None))

    @property
    def adjusted_cost(self) -> float:
        return self.penalty * (self.estimate * self.reduction + _OVERHEAD)


class AnsatzQueue:
    """Iterates over (estimated cost, ansatz) for `task`. With `max_degree`, only over plain SoS identities."""

    def __init__(self, task: ProofTask, max_degree: int | None) -> None:
        self.task, self.max_degree = task, max_degree
        self._count_monomials = cache(
            lambda highest, lowest: count_monomials(task.names, highest, lowest=lowest, quotient=task.quotient)
        )
        self._degrees = sorted(g.degree for g in task.inequalities)
        self._current: _Family | None = None
        self._tried: set[object] = set()

    def record_identity(self, identity: Identity) -> bool:
        """Update the current family's estimate from `identity`, and return whether its program is new."""
        family = self._current
        assert family and family.ansatz
        cost = sum(map(_compute_block_cost, identity.unpruned_sizes))
        family.reduction = min(1.0, (cost + 1) / (family.estimate + 1))
        unknowns: list[Block | Multiple] = [*identity.program.blocks, *identity.program.multiples]
        shape = family.ansatz.form, *((unknown.origin, tuple(unknown.basis)) for unknown in unknowns)
        is_new = shape not in self._tried
        self._tried.add(shape)
        return is_new

    @property
    def has_started(self) -> bool:
        return bool(self._tried)

    def discard_current_family(self) -> None:
        """Skip the remaining, larger identities of the family that was yielded last."""
        if self._current:
            self._current.candidates = iter(())

    def __iter__(self) -> Iterator[tuple[float, Ansatz]]:
        """Yield the first ansatz before the other families are created, because it usually succeeds."""
        groups = self._generate_family_groups()
        families = next(groups)
        if first := min((f for f in families if f.ansatz), key=lambda family: family.adjusted_cost, default=None):
            yield from self._yield_next_ansatz(first)
        families += [family for group in groups for family in group]
        if first and self.task.cone_variables and not self.task.is_homogeneous:
            for family in (f for f in families if f.ansatz and f.ansatz.graded):  # The estimates ignore this grading.
                family.reduction = first.reduction
        if first and not self.task.facts and not self.task.is_sparse:
            for family in families:  # The goal's sign symmetry will split the multiplier's blocks too.
                family.reduction = first.reduction**0.5
        while families := [f for f in families if f.ansatz and f.estimate * f.reduction < _MAX_COST]:
            yield from self._yield_next_ansatz(min(families, key=lambda family: family.adjusted_cost))

    def _yield_next_ansatz(self, family: _Family) -> Iterator[tuple[float, Ansatz]]:
        assert family.ansatz
        self._current = family
        yield family.adjusted_cost, family.ansatz
        family.penalty *= _FAILURE_PENALTY
        family.load_next_ansatz()

    def _generate_family_groups(self) -> Iterator[list[_Family]]:
        task, is_unrestricted = self.task, self.max_degree is None
        lowest = task.quotient.reduce_polynomial(task.objective).degree
        highest = (
            max(p.degree for p in task.polynomials) + _EXTRA_DEGREES if self.max_degree is None else self.max_degree
        )
        degrees = range(lowest, highest + 1)
        is_constant = is_unrestricted and bool(task.facts) and task.objective.value is not None
        first = Ansatz(Form.EMPTY if is_constant else Form.DIRECT, 0)
        direct_degrees = degrees[:1] if task.is_homogeneous or not task.facts else degrees
        yield self._create_families(
            replace(first, sparse=task.is_sparse), range(highest + 1) if is_constant else direct_degrees
        )
        if task.is_sparse:
            yield self._create_families(first, degrees if task.facts else degrees[:1])
        if is_constant:
            return
        if task.facts and task.grading_weights is not None:
            yield self._create_families(Ansatz(Form.DIRECT, 0, graded=False), degrees, _UNGRADED_PENALTY)
        if not is_unrestricted or task.goal.relation == "=":
            return
        next_degree = task.objective.degree + 1
        if task.facts:
            penalty = _FINITE_PENALTY if task.is_finite else 1
            multiplier_degrees = range(next_degree, highest + 1)
            if task.is_homogeneous or task.cone_variables:
                yield self._create_families(Ansatz(Form.MULTIPLIER, 0), multiplier_degrees, penalty)
            if not task.is_homogeneous:
                template = Ansatz(Form.MULTIPLIER, 0, graded=not task.cone_variables)
                yield self._create_families(template, multiplier_degrees, penalty * (1 + bool(task.cone_variables)))
        elif lowest % 2 == 0 and lowest > 2 and len(task.names) - task.is_homogeneous > 1:
            # Otherwise a nonnegative polynomial is a sum of squares already.
            yield self._create_families(Ansatz(Form.MULTIPLIER, 0), range(next_degree + 1, highest + 1, 2))
        if not task.has_simple_feasible_point:
            yield self._create_families(
                Ansatz(Form.EMPTY, 0), range(max(p.degree for p in task.polynomials[1:]), highest + 1)
            )

    def _create_families(self, template: Ansatz, degrees: range, penalty: float = 1) -> list[_Family]:
        """Create a family each for single inequalities, for pairs, and for all products."""
        count = len(self._degrees)
        levels = sorted({1, min(2, count), count} - {0})
        if template.form is Form.MULTIPLIER and self.task.is_homogeneous and 2**count <= _MAX_CONE_PRODUCTS:
            levels = levels[-1:]  # On a cone, parity leaves too few terms without products.
        padded = [0, *levels, levels[-1]]
        generators = (self._generate_candidates(template, degrees, *padded[k : k + 3]) for k in range(len(levels)))
        return [_Family(candidates, penalty * _FORM_PENALTY[template.form]) for candidates in generators]

    def _generate_candidates(
        self, template: Ansatz, degrees: range, previous: int, products: int, following: int
    ) -> Iterator[tuple[int, Ansatz]]:
        for degree in degrees:
            ansatz = replace(
                template, degree=degree, products=self._limit_product_size(degree, products, template.sparse)
            )
            if ansatz.products <= previous:
                continue  # The previous level yields this ansatz.
            extended = replace(ansatz, products=self._limit_product_size(degree, following, template.sparse))
            cost = self._estimate_cost(ansatz)
            if extended == ansatz or self._estimate_cost(extended) > 1.5 * cost + _OVERHEAD:
                yield cost, ansatz

    def _limit_product_size(self, degree: int, requested: int, sparse: bool) -> int:
        """Return the largest number of factors, up to `requested`, that `degree` and `_MAX_PRODUCTS` allow."""
        degrees, size = self._degrees, 1
        while size < min(requested, len(degrees)) and sum(degrees[: size + 1]) <= degree:
            if sum(comb(len(degrees), k) for k in range(size + 2)) > _MAX_PRODUCTS and not (sparse and size == 1):
                break
            size += 1
        return size

    def _estimate_cost(self, ansatz: Ansatz) -> int:
        """Count the entries of the Gram matrices of `ansatz`, ignoring sparsity and symmetry."""
        products = Counter({(0, 0): 1})  # By their number of factors and their degree.
        for degree, count in Counter(self._degrees).items():
            for (factors, total), multiplicity in list(products.items()):
                for k in range(1, min(count, ansatz.products - factors) + 1):
                    products[factors + k, total + k * degree] += multiplicity * comb(count, k)
        homogeneous = ansatz.graded and self.task.is_homogeneous and ansatz.form is not Form.EMPTY
        cost = 0
        for offset in [0, self.task.objective.degree] if ansatz.form is Form.MULTIPLIER else [0]:
            for (_, total), multiplicity in products.items():
                half, odd = divmod(ansatz.degree - offset - total, 2)
                if half >= 0 and not (homogeneous and odd):
                    cost += multiplicity * _compute_block_cost(self._count_monomials(half, half * homogeneous))
        return cost


def _compute_block_cost(size: int) -> int:
    return size * (size + 1) // 2 + _BLOCK_COST
