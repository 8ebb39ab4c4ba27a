"""Solve an ansatz exactly through the compiler's Gram program, and derive the identity in the kernel."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations_with_replacement, count

from flint import fmpq

from sospf.compiler.blocks import ONE, Block, Multiple
from sospf.compiler.gram_program import GramProgram
from sospf.kernel import Formula, LimitError, Monomial, Polynomial, Theorem, rules
from sospf.rounding.derivation import add_theorems, list_weighted_roots, multiply_theorems
from sospf.rounding.facial_reduction.dense import solve_exactly
from sospf.rounding.gram_rounding import ExactSolution, Squares

from .ansatz import Ansatz
from .blocks import BlockFamily, get_ports
from .monomials import polynomial_to_term
from .premises import Scope

_MAX_ENTRIES = 6_000  # Gram entries of one SDP
_SOLVE_WORK = 1_000


@dataclass(frozen=True, eq=False)
class Target:
    """The goal times the positive term of the theorem `positive`, reduced."""

    positive: Theorem
    polynomial: Polynomial


@dataclass(frozen=True, eq=False)
class _GramBlock:
    family: BlockFamily
    numbers: list[int]  # of its monomials in `family`


class Identity:
    """Σ λ·target = Σ slacks + Σ blocks + Σ multiples, with λ ≥ 0, over the unknowns of `ansatz` that can be nonzero.

    `slacks` are strict theorems. If there are any, one of them must have a positive weight.
    """

    def __init__(self, ansatz: Ansatz, targets: Sequence[Target], slacks: Sequence[Theorem]) -> None:
        self.ansatz, self.scope = ansatz, ansatz.scopes[0]
        self._slack_polynomials = {s: self.scope.reducer.reduce_polynomial(s.conclusion.polynomial) for s in slacks}
        live = self._select_live_columns(targets)
        self.targets = [target for target in targets if target in live]
        self.slacks = [slack for slack in slacks if slack in live]
        self.is_feasible = bool(self.targets) and bool(self.slacks) == bool(slacks)
        self.multiples = [key for key in ansatz.multiples if key in live]
        self.blocks = [
            _GramBlock(family, numbers)
            for family in (ansatz.families.values() if self.is_feasible else ())
            for numbers in family.list_blocks(pair for pair in family.edges if (family, pair) in live)
        ]
        self.column_count = len(live)

    def _select_live_columns(self, targets: Sequence[Target]) -> set[Hashable]:
        """Drop each unknown with a monomial that no other unknown can cancel, and the edges of dropped diagonals."""
        columns: dict[Hashable, Polynomial] = {target: -target.polynomial for target in targets}
        columns.update(self._slack_polynomials.items())
        free: set[Hashable] = set(self.ansatz.multiples)
        columns.update(self.ansatz.multiples.items())
        dependents: dict[Hashable, list[Hashable]] = defaultdict(list)
        for family in self.ansatz.families.values():
            for pair in family.edges:
                columns[family, pair] = family.get_product(*pair) or Polynomial({})
                for number in pair if pair[0] != pair[1] else ():
                    free.add((family, pair))
                    dependents[family, family.normalize_pair(number, number)].append((family, pair))
        rows: dict[Monomial, dict[Hashable, bool]] = defaultdict(dict)
        for key, polynomial in columns.items():
            for monomial, value in polynomial.terms.items():
                rows[monomial][key] = value > 0
        self.ansatz.budget.charge_work(len(columns))
        live, pending = set(columns), list(rows.values())
        while pending:
            row = pending.pop()
            if len(row) == 1 or (free.isdisjoint(row) and len(set(row.values())) == 1):
                for key in live.intersection([*row, *[edge for column in row for edge in dependents.get(column, ())]]):
                    live.remove(key)
                    for monomial in columns[key].terms:
                        del rows[monomial][key]
                        pending.append(rows[monomial])
        return live

    def solve_exactly(self) -> ExactSolution | None:
        """Raise LimitError if the SDP is too large."""
        entry_count = sum(len(block.numbers) * (len(block.numbers) + 1) // 2 for block in self.blocks)
        if entry_count > _MAX_ENTRIES:
            raise LimitError(f"the SDP would have {entry_count:,} Gram entries, and the limit is {_MAX_ENTRIES:,}")
        program, target_count = self._build_program(), len(self.targets)
        row_count = program.sdp.constraint_count - entry_count
        self.ansatz.budget.charge_work(_SOLVE_WORK + 20 * entry_count + entry_count * max(row_count, 0) ** 2 // 4_000)
        required = [range(target_count), range(target_count, target_count + len(self.slacks))]
        return solve_exactly(program, self.ansatz.budget.deadline, [group for group in required if group]).solution

    def _build_program(self) -> GramProgram:
        """Each tensor monomial of a row or a basis is one variable. A free multiple defines each product of a basis."""
        names: dict[Monomial, str] = defaultdict(map("row{}".format, count()).__next__)

        def flatten_polynomial(polynomial: Polynomial | None) -> Polynomial:
            assert polynomial is not None
            return Polynomial({(names[monomial],): value for monomial, value in polynomial.terms.items()})

        columns = [*[-target.polynomial for target in self.targets], *map(self._slack_polynomials.get, self.slacks)]
        blocks = [Block(flatten_polynomial(column), [()]) for column in columns]
        multiples = [Multiple(flatten_polynomial(self.ansatz.multiples[key])) for key in self.multiples]
        for position, block in enumerate(self.blocks):
            basis = {number: (f"basis{position}_{number}",) for number in block.numbers}
            blocks.append(Block(ONE, list(basis.values())))
            self.ansatz.budget.charge_work(len(basis))
            for row, column in combinations_with_replacement(basis, 2):
                entry = Polynomial({tuple(sorted(basis[row] + basis[column])): 1})
                multiples.append(Multiple(flatten_polynomial(block.family.get_product(row, column)) - entry))
        return GramProgram(Polynomial({}), blocks, multiples)

    def derive_goal(self, solution: ExactSolution, goal: Formula) -> Theorem:
        """Derive `goal` from `solution`."""
        squares = iter(solution.squares)
        positive = add_theorems(_scale_theorems([target.positive for target in self.targets], squares))
        parts: dict[Scope, list[Theorem]] = defaultdict(list, {self.scope: _scale_theorems(self.slacks, squares)})
        for block, block_squares in zip(self.blocks, squares, strict=True):
            if block_squares is not None:
                parts[block.family.signature.scope].append(_derive_block(block, block_squares))
        for (signature, monomial), value in zip(self.multiples, solution.free, strict=False):
            if value:
                (instance,) = signature.multipliers
                equation = signature.scope.derive_instance(instance)
                multiple = rules.scale(equation, polynomial_to_term(Polynomial({monomial: value})))
                parts[signature.scope].append(reduce(rules.sum_over, signature.labels, multiple))
        summands = parts.pop(self.scope)
        for scope, theorems in parts.items():
            assert scope.expectation is not None
            reduction = scope.reducer.derive_reduction(-add_theorems(theorems).conclusion.polynomial)
            summands.append(rules.expect(add_theorems(theorems + reduction), scope.expectation))
        remainder = positive.conclusion.polynomial * goal.polynomial - add_theorems(summands).conclusion.polynomial
        total = add_theorems(summands + self.scope.reducer.derive_reduction(remainder))
        return (
            rules.restate(total, goal)
            if positive.conclusion.polynomial.value == 1
            else rules.divide(total, positive, goal)
        )


def _scale_theorems(theorems: Sequence[Theorem], squares: Iterator[Squares | None]) -> list[Theorem]:
    """Multiply each of `theorems` by the next of `squares`, which is a number."""
    weights = [
        (theorem, sum((weight * root.terms[()] ** 2 for weight, root in list_weighted_roots(entry)), fmpq(0)))
        for theorem, entry in zip(theorems, squares, strict=False)
        if entry is not None
    ]
    return [_scale_theorem(weight, theorem) for theorem, weight in weights]


def _scale_theorem(weight: fmpq, theorem: Theorem) -> Theorem:
    return theorem if weight == 1 else rules.multiply(rules.number(weight), theorem)


def _derive_block(block: _GramBlock, squares: Squares) -> Theorem:
    signature = block.family.signature
    scope, parts = signature.scope, []
    for weight, flat_root in list_weighted_roots(squares):
        terms = {block.family.monomials[int(name.rpartition("_")[2])]: c for (name,), c in flat_root.terms.items()}
        root = Polynomial(terms)
        if signature.form is not None:
            vector = scope.premises[signature.form.number].vector
            assert vector is not None
            square = scope.derive_instance(signature.form, (get_ports(vector.sets), polynomial_to_term(root)))
            parts.append(_scale_theorem(weight, square))
        elif root.value is None:
            parts.append(_scale_theorem(weight, rules.square(polynomial_to_term(root))))
        else:
            parts.append(rules.number(weight * root.value**2))
    weighted = multiply_theorems([add_theorems(parts), *map(scope.derive_instance, signature.multipliers)])
    return reduce(rules.sum_over, reversed(signature.labels), weighted)
