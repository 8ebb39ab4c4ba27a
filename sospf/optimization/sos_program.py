"""SoS programs: find the unknown coefficients that make polynomial inequalities provable."""

import math
import time
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING

from flint import fmpq

from sospf.algebra.polynomials import evaluate_polynomial
from sospf.algebra.rationals import to_fraction
from sospf.kernel import (
    Certificate,
    Formula,
    InputError,
    LimitError,
    Polynomial,
    Proof,
    Statement,
    Symbol,
    Term,
    as_term,
    iterate_subterms,
)
from sospf.kernel.limits import check_limit
from sospf.language.calculus import VariablesLike, read_variable_names
from sospf.language.inputs import read_formula_groups, read_polynomial
from sospf.language.limits import DEFAULT_TIMEOUT, check_search_options
from sospf.language.printing import show
from sospf.language.tensors import Tensor
from sospf.language.types import FormulasLike, TermLike
from sospf.prover.errors import require_kernel_agreement
from sospf.runtime.results import ResultStatus
from sospf.runtime.search import run_search
from sospf.sdp.names import require_solver

from .program_solution import ProgramSolution
from .requirements import CONES, ProgramReport, ProgramTask, Requirement, split_linear

if TYPE_CHECKING:
    from sospf.compiler.passes.block_selection import Passes

    from .compiled_program import CompiledProgram

MAX_UNKNOWNS = 100_000

type _Bisection = tuple[str, fmpq, fmpq]  # A parameter's name, its best value and its worst.


class SosProgram:
    """Requirements that are linear in unknown numbers, and must hold for all values of the other variables.

    Parameters
    ----------
    unknowns : str or iterable
        The unknowns, as text such as "a b", or as names, terms or SymPy symbols.
    cone : {"sos", "sdsos", "dsos"}
        The Gram matrices are PSD, scaled diagonally dominant, or diagonally dominant.
    passes : Passes, optional
        Overrides the compiler's choice of passes.
    """

    def __init__(self, unknowns: VariablesLike = (), *, cone: str = "sos", passes: Passes | None = None) -> None:
        self.unknowns: dict[str, None] = {}
        self.requirements: list[Requirement] = []
        self._cone, self._passes, self._has_templates = _validate_cone(cone), passes, False
        self._ranges: dict[str, tuple[fmpq, fmpq]] = {}
        self._used_names: set[str] = set()
        for name in read_variable_names(unknowns):
            self.unknown(name)

    def unknown(self, name: str) -> Term:
        """Declare the unknown `name`, and return it as a term."""
        term = self._declare_name(name)
        self.unknowns[name] = None
        return term

    def parameter(self, name: str, low: TermLike, high: TermLike) -> Term:
        """Declare a number in [`low`, `high`] that may enter nonlinearly. Optimizing it runs a bisection."""
        first, last = (read_polynomial(end).value for end in (low, high))
        if first is None or last is None or first >= last:
            raise InputError(f"the parameter {name} needs numbers with low < high, got {low!r} and {high!r}")
        if self._ranges:
            raise InputError(f"a program has at most one parameter, and this one has {next(iter(self._ranges))}")
        term = self._declare_name(name)
        self._ranges[name] = first, last
        return term

    def polynomial(self, name: str, variables: VariablesLike, degree: int, lowest: int = 0) -> Term:
        """Return a polynomial with new unknowns `name`[0], `name`[1], ..., and degrees from `lowest` to `degree`."""
        return self._create_template(f"{name}[", variables, degree, lowest, 1)

    def matrix(self, name: str, size: int, variables: VariablesLike = (), degree: int = 0, lowest: int = 0) -> Tensor:
        """Return a symmetric matrix of polynomials, whose entry (i, j) has the new unknowns `name`[i,j,0], ...."""
        if not isinstance(size, int) or size < 1:
            raise InputError(f"size must be a positive integer, got {size!r}")
        names = read_variable_names(variables)
        entries = {
            (i, j): self._create_template(f"{name}[{i},{j},", names, degree, lowest, math.comb(size + 1, 2))
            for i in range(size)
            for j in range(i, size)
        }
        return Tensor([size, size], lambda i, j: entries[min(i, j), max(i, j)])

    def require(
        self,
        goal: FormulasLike,
        given: FormulasLike = (),
        degree: int | None = None,
        *,
        products: int | None = None,
        cone: str | None = None,
    ) -> None:
        """Require an SoS proof of `goal` from `given`.

        Parameters
        ----------
        goal : formula
            An inequality, an equation or a matrix inequality `A >> B`, linear in the unknowns.
        given : formula or list, optional
            Hypotheses without unknowns, matrix inequalities included.
        degree : int, optional
            The total degree of the proof. By default it starts at the least that fits, and may rise by 4.
        products : int, optional
            The most hypotheses in one product. By default 2, at the least degree only for linear hypotheses.
        cone : {"sos", "sdsos", "dsos"}, optional
            Overrides the program's cone.

        Raises
        ------
        InputError
            If the requirement is strict, or not convex in the unknowns.
        """
        check_search_options(degree, None)
        if products is not None and (not isinstance(products, int) or products < 1):
            raise InputError(f"products must be a positive integer, got {products!r}")
        parsed = read_formula_groups([given], goals=goal, declared_names=[*self.unknowns, *self._ranges])
        goals, hypotheses = parsed.goals, parsed.groups[0]
        for assumption in parsed.assumptions:
            # A SymPy assumption on an unknown restricts the solution; one on a variable restricts the domain.
            if any(symbol.name in self.unknowns for symbol in assumption.free_symbols):
                goals += (assumption,)
            else:
                hypotheses += (assumption,)
        for formula in goals:
            statement = Statement(hypotheses, formula)
            requirement = Requirement(statement, degree, products, _validate_cone(cone or self._cone))
            if requirement.is_lemma:
                self._validate_lemma(requirement)
            else:
                for hypothesis in hypotheses:
                    self._validate_hypothesis(hypothesis)
                self._validate_goal(statement)
            self.requirements.append(requirement)
            self._used_names.update(symbol.name for symbol in statement.symbols)

    def solve(self, timeout: float | None = DEFAULT_TIMEOUT, *, solver: str | None = None) -> ProgramSolution:
        """Search for values of the unknowns that satisfy the requirements, for at most `timeout` seconds."""
        return self._search_values(None, 1, timeout, solver)

    def minimize(
        self, objective: TermLike, timeout: float | None = DEFAULT_TIMEOUT, *, solver: str | None = None
    ) -> ProgramSolution:
        """Minimize `objective`, which is linear in the unknowns or is the parameter, subject to the requirements."""
        return self._search_values(read_polynomial(objective, self.unknowns), -1, timeout, solver)

    def maximize(
        self, objective: TermLike, timeout: float | None = DEFAULT_TIMEOUT, *, solver: str | None = None
    ) -> ProgramSolution:
        """Maximize `objective`, which is linear in the unknowns or is the parameter, subject to the requirements."""
        return self._search_values(read_polynomial(objective, self.unknowns), 1, timeout, solver)

    def compile(self, objective: TermLike | None = None, maximize: bool = False) -> CompiledProgram:
        """Build the SDP without solving it, for its size report and for export to SDPA or CVXPY."""
        from .compiled_program import CompiledProgram

        return CompiledProgram(self._create_convex_task(objective, maximize))

    def _declare_name(self, name: str) -> Term:
        term = as_term(Symbol(name))
        if name in self._used_names:
            raise InputError(f"the name {name} is already in use")
        self._used_names.add(name)
        return term

    def _create_template(self, prefix: str, variables: VariablesLike, degree: int, lowest: int, copies: int) -> Term:
        check_search_options(degree, None)
        names = sorted(set(read_variable_names(variables)))
        count = copies * math.comb(len(names) + degree, degree)
        check_limit(count, MAX_UNKNOWNS, f"the number of coefficients of {prefix.partition('[')[0]}")
        self._has_templates |= degree > 0
        basis = [m for k in range(max(lowest, 0), degree + 1) for m in combinations_with_replacement(names, k)]
        parts = (self.unknown(f"{prefix}{k}]").expanded * Polynomial({m: 1}) for k, m in enumerate(basis))
        return as_term(Polynomial.from_sum(parts))

    def _validate_hypothesis(self, hypothesis: Formula) -> None:
        for name in self.unknowns.keys() & {symbol.name for symbol in hypothesis.free_symbols}:
            raise InputError(
                f"the unknown {name} occurs in the hypothesis {show(hypothesis)}, where it would multiply an "
                "unknown multiplier: declare it with `parameter`, or fix its value"
            )
        bound = {symbol.name for symbol in hypothesis.symbols}
        is_form = all(sum(name in bound for name in monomial) == 2 for monomial in hypothesis.polynomial.terms)
        if bound and (hypothesis.relation != ">=" or not is_form or hypothesis.difference.rational):
            raise InputError(f"a 'for all' hypothesis must be a matrix inequality, unlike {show(hypothesis)}")

    def _validate_lemma(self, requirement: Requirement) -> None:
        if self.unknowns or not self._ranges:
            raise InputError(
                "an SoS program takes polynomials in scalar variables, or tensor formulas with no unknown "
                "and one constant from its method `parameter`"
            )
        statement = requirement.statement
        if requirement != Requirement(statement) or len(statement.formulas) != len(statement.hypotheses):
            raise InputError("a program with tensor formulas takes no degree, products, cone or Expectation")

    def _validate_goal(self, statement: Statement) -> None:
        goal = statement.goal
        if goal.relation == ">":
            raise InputError(f"{show(goal)} is strict: write >= with a margin, such as x^2/1000")
        for term in iterate_subterms([goal.difference]):
            if term.op == "inverse" and any(symbol.name in self.unknowns for symbol in term.symbols):
                raise InputError(f"unknowns must enter linearly, and {show(term)} does not")
        split_linear(goal.polynomial, self.unknowns)

    def _create_task(self, objective: Polynomial | None, solver: str | None = None) -> ProgramTask:
        if not self.requirements:
            raise InputError("the program has no requirement")
        if any(requirement.is_lemma for requirement in self.requirements):
            for requirement in self.requirements:
                self._validate_lemma(requirement)
        for part in split_linear(objective, self.unknowns).values() if objective else ():
            for name in part.variables:
                raise InputError(f"the objective contains {name}, which is not an unknown of the program")
        return ProgramTask([*self.requirements], [*self.unknowns], objective, solver, self._passes, self._has_templates)

    def _create_convex_task(self, objective: TermLike | None, maximize: bool) -> ProgramTask:
        for name in self._ranges:
            raise InputError(f"a program with the parameter {name} is not one SDP: give {name} a value")
        sign = 1 if maximize else -1
        return self._create_task(None if objective is None else read_polynomial(objective, self.unknowns) * sign)

    def _search_values(
        self, objective: Polynomial | None, sign: int, timeout: float | None, solver: str | None
    ) -> ProgramSolution:
        check_search_options(None, timeout)
        require_solver(solver)
        bisection: _Bisection | None = None
        for name, (low, high) in self._ranges.items():
            if objective != Polynomial.from_variable(name):
                raise InputError(f"a program with the parameter {name} must minimize or maximize {name}")
            bisection = (name, high, low) if sign > 0 else (name, low, high)
        task = self._create_task(None if objective is None or bisection else objective * sign, solver)
        run = run_search(_solve_in_worker, task, bisection, timeout, initial=ProgramReport(), timeout=timeout)
        report = run.report
        estimate = None if report.estimate is None else report.estimate * (1 if bisection else sign)
        solution = ProgramSolution(estimate=estimate, reason=run.failure or report.reason, degrees=report.degrees)
        solution.task, solution.maximize = None if bisection else task, sign > 0
        if report.certificate_json is None:
            return solution
        values = {name: report.values[name] for name in (*self.unknowns, *self._ranges)}
        try:
            solution.certificate = self._replay_certificate(report.certificate_json, values)
        except LimitError as error:
            solution.reason = f"the certificate is too large to check: {error}"
            return solution
        solution.status = ResultStatus.SOLVED if report.is_optimal else ResultStatus.FEASIBLE
        solution.values = {name: to_fraction(value) for name, value in values.items()}
        solution.objective = None if objective is None else to_fraction(evaluate_polynomial(objective, values))
        solution.gram_matrices, solution.packed_duals = report.gram_matrices, report.packed_duals
        return solution

    @require_kernel_agreement()
    def _replay_certificate(self, text: str, values: dict[str, fmpq]) -> Certificate:
        """Check the certificate in `text`, and that its proofs are those of this program's requirements at `values`."""
        theorems = [claim.theorem for claim in Certificate.from_json(text).claims if isinstance(claim, Proof)]
        pairs = zip(self.requirements, theorems, strict=True)
        return Certificate(Proof(requirement.substitute_unknowns(values), theorem) for requirement, theorem in pairs)


def _validate_cone(cone: str) -> str:
    if cone not in CONES:
        raise InputError(f"cone must be one of {', '.join(CONES)}, got {cone!r}")
    return cone


@require_kernel_agreement()
def _solve_in_worker(task: ProgramTask, bisection: _Bisection | None, timeout: float | None) -> ProgramReport:
    deadline = time.monotonic() + 0.9 * (timeout or math.inf)
    from .program_solver import bisect_sos_program, solve_sos_program  # Only the worker needs NumPy.

    return bisect_sos_program(task, *bisection, deadline) if bisection else solve_sos_program(task, deadline)
