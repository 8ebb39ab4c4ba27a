"""An SoS program as one Gram program, and the way back from its solutions to the user's variables.

Each requirement and the objective is multiplied by a distinct marker variable, so that together they form one identity.
"""

import copy
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from math import prod

import numpy as np
from flint import fmpq, fmpz_poly

from sospf.algebra.arrays import FloatArray
from sospf.algebra.polynomials import collect_coefficients
from sospf.compiler.affine_transform import AffineTransform
from sospf.compiler.blocks import ONE, ZERO, Block, Multiple
from sospf.compiler.expectation import PseudoExpectation
from sospf.compiler.gram_program import GramProgram
from sospf.compiler.passes.block_selection import Passes
from sospf.compiler.polynomial_problem import PolynomialProblem, assemble_pruned_program
from sospf.compiler.report import SizeReport
from sospf.kernel import Formula, Monomial, Polynomial, Substitution, Symbol, Theorem, rules
from sospf.rounding.derivation import add_theorems, combine_polynomials, derive_goal
from sospf.rounding.gram_rounding import ExactSolution, Squares
from sospf.rounding.psd_witness import compute_exact_ldl

from .program_scaling import ProgramScaling
from .requirements import GramMatrix, ProgramTask, Requirement, split_linear

_MAX_MULTIPLIED_HYPOTHESES = 35


class JointProgram:
    """The Gram `program` of `task`, whose free unknowns are the objective, the task's unknowns, then multipliers.

    `degree_increase` is added to each automatic degree. With `chebyshev`, bounded variables get Chebyshev bases.
    The origin of a block or multiplier is the index of its requirement, paired with its origin in that requirement.
    """

    def __init__(
        self, task: ProgramTask, scaling: ProgramScaling, degree_increase: int = 0, chebyshev: bool = False
    ) -> None:
        self.task, self.scaling, self.degree_increase = task, scaling, degree_increase
        self.requirements = [
            _ScaledRequirement(index, requirement, task, scaling, degree_increase)
            for index, requirement in enumerate(task.requirements)
        ]
        parts: dict[str | None, list[Polynomial]] = defaultdict(list)
        linear_forms = [requirement.parts for requirement in self.requirements]
        objective_multiples = []
        if task.objective is not None:
            linear = split_linear(task.objective * (1 / scaling.objective_scale), task.unknowns)
            linear_forms.append({name: p * scaling.unknown_scales[name] for name, p in linear.items() if name})
            objective_multiples.append(Multiple(create_marker(len(self.requirements)), cost=-1))
        for index, linear in enumerate(linear_forms):
            for name, part in linear.items():
                parts[name].append(create_marker(index) * part)
        free = [Multiple(-Polynomial.from_sum(parts[name]), origin=name) for name in task.unknowns if name in parts]
        multiples = [*objective_multiples, *free, *(m for r in self.requirements for m in r.multiples)]
        blocks = [block for requirement in self.requirements for block in requirement.blocks]
        self.program = assemble_pruned_program(Polynomial.from_sum(parts[None]), blocks, multiples)
        self.value_count = len(objective_multiples) + len(free)
        blocks = [
            piece
            for block in self.program.blocks
            for piece in self.requirements[_get_requirement_index(block)].refine_block(block, chebyshev)
        ]
        if blocks != self.program.blocks:
            self.program = GramProgram(self.program.goal, blocks, multiples)

    def build_report(self) -> SizeReport:
        """Return the sizes before the passes and after them."""
        reports = [requirement.report for requirement in self.requirements]
        variable_count = max(report.variables for report in reports)
        report = SizeReport(max(r.degree for r in reports), variable_count, moments=self.program.sdp.constraint_count)
        report.record_stage("dense", sum((r.stages[0].sizes for r in reports), Counter[int]()))
        weakens = any(stage.weakens for r in reports for stage in r.stages)
        report.record_stage("passes", sum((r.stages[-1].sizes for r in reports), Counter[int]()), weakens=weakens)
        is_restricted = any(requirement.cone != "sos" for requirement in self.task.requirements)
        report.record_stage("pruning and cones", (block.size for block in self.program.blocks), weakens=is_restricted)
        return report

    def restore_objective(self, value: float) -> float:
        """Convert the program's objective `value` to that of the task."""
        offset = (self.task.objective or ZERO).terms.get((), 0)
        return value * float(self.scaling.objective_scale) + float(offset)

    def restore_values(self, exact: ExactSolution) -> dict[str, fmpq]:
        """Return the values of the task's unknowns. One that occurs nowhere is 0."""
        pairs = zip(self.program.multiples[: self.value_count], exact.free, strict=False)
        found = {m.origin: u * self.scaling.unknown_scales[m.origin] for m, u in pairs if isinstance(m.origin, str)}
        return dict.fromkeys(self.task.unknowns, fmpq(0)) | found

    def derive_theorem(self, index: int, exact: ExactSolution, goal: Polynomial) -> Theorem:
        """Derive requirement `index`, whose polynomial at the values of `exact` is `goal`."""
        requirement, (transform, factor) = self.requirements[index], self._get_units(index)
        # `derive_goal` skips the blocks and multiples whose origin is None.
        own = copy.copy(self.program)
        own.blocks = [replace(block, origin=_get_local_origin(block.origin, index)) for block in own.blocks]
        own.multiples = [replace(m, origin=_get_local_origin(m.origin, index)) for m in own.multiples]
        instances = [
            instance
            for block, squares in zip(own.blocks, exact.squares, strict=True)
            if squares and isinstance(block.origin, int)
            for instance in requirement.derive_instances(block.origin, squares)
        ]
        scaled = Formula(transform.transform_polynomial(goal) * factor, requirement.relation, 0)
        rest = scaled.polynomial - Polynomial.from_sum(instance.conclusion.polynomial for instance in instances)
        theorem = derive_goal(own, exact, Formula(rest, scaled.relation, 0), *requirement.assumptions)
        theorem = add_theorems([theorem, *instances])
        return transform.restore_theorem(theorem if factor == 1 else rules.multiply(rules.number(1 / factor), theorem))

    def extract_gram_matrices(self, index: int, exact: ExactSolution) -> list[GramMatrix]:
        """Return the terms of the identity of requirement `index` for scalar hypotheses, in the user's variables."""
        transform, factor = self._get_units(index)
        inequalities = [theorem.conclusion.polynomial for theorem in self.requirements[index].assumptions[0]]
        return [
            GramMatrix(
                transform.restore_polynomial(prod((inequalities[k] for k in origin), start=ONE)),
                [transform.restore_polynomial(element) for element in squares.basis],
                (squares.gram.matrix / factor).tolist(),
            )
            for block, squares in zip(self.program.blocks, exact.squares, strict=True)
            if squares and isinstance(origin := _get_local_origin(block.origin, index), tuple)
        ]

    def extract_dual(self, index: int, y: FloatArray) -> PseudoExpectation:
        """Return the functional of requirement `index`. Its value at 1 is the requirement's Lagrange multiplier."""
        transform, factor = self._get_units(index)
        (marker,) = create_marker(index).variables
        moments = {m[1:]: value for m, value in zip(self.program.monomials, y, strict=True) if m[0] == marker}
        program = GramProgram(ZERO, [], [Multiple(ONE, list(moments))])
        values = np.array([moments[m] for m in program.monomials]) * float(factor * self.scaling.objective_scale)
        return PseudoExpectation(program, values, definitions=transform.old_variables)

    def _get_units(self, index: int) -> tuple[AffineTransform, fmpq]:
        return self.scaling.transforms[index], self.scaling.factors[index]


class _ScaledRequirement:
    """The linear `parts` of one scaled goal, and the `blocks` and `multiples` of its proof."""

    def __init__(
        self, index: int, requirement: Requirement, task: ProgramTask, scaling: ProgramScaling, degree_increase: int
    ) -> None:
        statement, transform, marker = requirement.statement, scaling.transforms[index], create_marker(index)
        self.relation, self._cone = statement.goal.relation, requirement.cone
        self._bounded = scaling.bounded_names[index]
        goal = transform.transform_polynomial(statement.goal.polynomial) * scaling.factors[index]
        self.parts = {
            name: part if name is None else part * scaling.unknown_scales[name]
            for name, part in split_linear(goal, task.unknowns).items()
        }
        assumed = [transform.assume_hypothesis(h) for h in statement.formulas if not h.quantified]
        substitution = Substitution({Symbol(name): value for name, value in transform.old_variables.items()})
        self._matrix_hypotheses = [substitution.apply_to_formula(h) for h in statement.formulas if h.quantified]
        problem = PolynomialProblem.from_formulas(self.parts[None], [t.conclusion for t in assumed], names=())
        self.assumptions = problem.partition_by_relation(assumed)
        support = [monomial for part in self.parts.values() for monomial in part.terms]

        # If the goal is a quadratic form in its bound variables, every square is linear in them.
        vector = {symbol.name for symbol in statement.goal.symbols}
        is_form = bool(vector) and all(sum(x in vector for x in monomial) == 2 for monomial in support)
        self._vector, self._vector_degree = (vector, 1) if is_form else (set(), 0)
        hypothesis_degrees = [h.polynomial.degree - 2 * h.quantified + 2 * is_form for h in statement.formulas]
        fitting = max([0, *map(len, support), *hypothesis_degrees])
        increase = degree_increase if statement.formulas else 0
        self.degree = fitting + fitting % 2 + increase if requirement.degree is None else requirement.degree

        is_linear = [g.degree == 1 for g in problem.inequalities]
        products = requirement.products or 1 + (len(is_linear) <= _MAX_MULTIPLIED_HYPOTHESES)
        only_linear_products = requirement.products is None and not increase
        # Rewriting by one requirement's equations would also apply to the others.
        passes = replace(task.passes or Passes(), quotient=False)
        if self._matrix_hypotheses:
            passes = replace(passes, newton=False, sign_symmetry=False, correlative=False, term_sparsity=False)
        matrices = [collect_coefficients(h.polynomial, {s.name for s in h.symbols}) for h in self._matrix_hypotheses]
        support += [monomial for entries in matrices for entry in entries.values() for monomial in entry.terms]
        plan = problem.select_blocks(self.degree, products, passes, support)
        self.report = plan.report
        self.blocks = [
            Block(marker * b.multiplier, self._filter_basis(b.basis, 1), (index, b.origin))
            for b in plan.blocks
            if self.relation != "=" and isinstance(b.origin, tuple)
            if not (only_linear_products and len(b.origin) > 1 and not all(is_linear[k] for k in b.origin))
        ]
        self.multiples = [
            Multiple(marker * m.polynomial, self._filter_basis(m.basis, 2), (index, m.origin)) for m in plan.multiples
        ]
        for position, entries in enumerate(matrices if self.relation != "=" else ()):
            self._add_matrix_multiplier(index, position, entries, self._filter_basis(plan.blocks[0].basis, 1))

    def _filter_basis(self, basis: Sequence[Monomial], power: int) -> list[Monomial]:
        return [m for m in basis if sum(x in self._vector for x in m) == power * self._vector_degree]

    def _add_matrix_multiplier(
        self, index: int, position: int, entries: dict[Monomial, Polynomial], basis: list[Monomial]
    ) -> None:
        """Add ⟨G, S⟩ for an SoS matrix S: a block for wᵀSw, and free multiples that trade w_a·w_b for G_ab."""
        half = (self.degree - max((entry.degree for entry in entries.values()), default=0)) // 2
        basis, marker = [m for m in basis if len(m) <= half], Polynomial.from_variable(f"#{index}.{position}")
        names = [symbol.name for symbol in self._matrix_hypotheses[position].symbols]
        self.blocks.append(Block(marker, [(f"#w{name}", *m) for name in names for m in basis], (index, position)))
        products = list(dict.fromkeys(tuple(sorted(first + second)) for first in basis for second in basis))
        for a, b in (sorted(pair) for pair in (*combinations(names, 2), *zip(names, names, strict=True))):
            entry = entries.get((a, b), ZERO) * fmpq(1, 1 + (a != b))
            exchange = create_marker(index) * entry - marker * Polynomial({(f"#w{a}", f"#w{b}"): 1})
            self.multiples.append(Multiple(exchange, products, None))

    def derive_instances(self, position: int, squares: Squares) -> Iterator[Theorem]:
        """Instantiate matrix hypothesis `position` at the vector of each square in `squares`."""
        hypothesis, ldl = self._matrix_hypotheses[position], compute_exact_ldl(squares.gram.matrix, np.inf)
        assert ldl is not None
        names = {f"#w{symbol.name}" for symbol in hypothesis.symbols}
        for weight, column in zip(ldl.weights, ldl.factor.transpose().tolist(), strict=True):
            entries = collect_coefficients(combine_polynomials(column, squares.basis), names)
            vector = Substitution({s: entries.get((f"#w{s.name}",), ZERO) for s in hypothesis.symbols})
            yield rules.multiply(rules.number(weight), rules.assume(hypothesis, vector))

    def refine_block(self, block: Block, chebyshev: bool) -> list[Block]:
        """Return the blocks that represent `block` in this requirement's cone and basis."""
        if chebyshev:
            basis = [_build_chebyshev_product(monomial, self._bounded) for monomial in block.basis]
            if {monomial for element in basis for monomial in element.terms} == set(block.basis):
                block = replace(block, basis=basis)
        if self._cone == "sos" or block.size == 1:
            return [block]
        pairs = list(combinations(block.polynomials, 2))
        if self._cone == "sdsos":
            return [replace(block, basis=list(pair)) for pair in pairs]
        rays = [*block.polynomials, *(first + second * sign for first, second in pairs for sign in (1, -1))]
        return [replace(block, basis=[ray]) for ray in rays]


def create_marker(index: int) -> Polynomial:
    return Polynomial.from_variable(f"#{index}")  # Not a valid user name, and it sorts before every one.


def _build_chebyshev_product(monomial: Monomial, names: set[str]) -> Polynomial:
    """Replace each power of one of `names` in `monomial` by the Chebyshev polynomial of that degree."""
    factors = (
        Polynomial({(x,) * k: c for k, c in enumerate(fmpz_poly.chebyshev_t(exponent).coeffs())})
        if x in names
        else Polynomial({(x,) * exponent: 1})
        for x, exponent in Counter(monomial).items()
    )
    return prod(factors, start=ONE)


def _get_requirement_index(block: Block) -> int:
    assert isinstance(block.origin, tuple)
    return block.origin[0]


def _get_local_origin(origin: Hashable, index: int) -> Hashable:
    return origin[1] if isinstance(origin, tuple) and origin[:1] == (index,) else None
