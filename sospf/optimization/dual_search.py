"""Exact dual solutions of an SoS program: a bound on its optimum at given degrees, or a proof that it has no values.

The moment side is stated as a Gram program of its own, so the same rounding and facial reduction apply.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
from flint import fmpq

from sospf.compiler.bases import list_monomials
from sospf.compiler.blocks import ONE, ZERO, Block, Multiple, as_polynomial, multiply_monomials
from sospf.compiler.gram_program import GramProgram
from sospf.kernel import Certificate, Formula, Monomial, Polynomial, ProgramDual, Statement, as_term
from sospf.kernel.claims import build_domain, build_localizing_matrices, list_hypothesis_products
from sospf.rounding.optimum import certify_feasible, certify_optimum, solve_numerically
from sospf.rounding.psd_witness import find_psd_witness

from .program_scaling import ProgramScaling, choose_scaling
from .requirements import ProgramTask, split_linear

_CONSTANT = Polynomial.from_variable("#constant")


@np.errstate(all="ignore")
def find_program_dual(task: ProgramTask, degrees: Sequence[int], maximize: bool, deadline: float) -> str | None:
    """Return the JSON of a `ProgramDual` that bounds `task.objective` or, without one, shows infeasibility.

    Unless `maximize` is set, the conclusion is written as a lower bound on minus `task.objective`.
    """
    scaling = choose_scaling(task)
    statements = [requirement.statement for requirement in task.requirements]
    blocks: list[Block] = []
    columns: dict[tuple[int, Monomial], list[Polynomial]] = defaultdict(list)
    for index, degree in enumerate(degrees):
        _add_requirement(task, scaling, index, degree, blocks, columns)
    multiples = [Multiple(Polynomial.from_sum(parts)) for parts in columns.values()]
    if task.objective is None:
        program = GramProgram(-_CONSTANT, blocks, multiples)
        exact = certify_feasible(program, solve_numerically(program, task.solver, deadline), deadline)
    else:
        scaled = task.objective.substitute(_scale_unknowns(scaling)) * (1 / scaling.objective_scale)
        program = GramProgram(scaled.terms.get((), 0) - scaled, blocks, [Multiple(_CONSTANT, cost=-1), *multiples])
        solution = solve_numerically(program, task.solver, deadline)
        exact = certify_optimum(program, solution, deadline) if solution.has_point else None
    if exact is None:
        return None

    values = dict(zip(columns, exact.free[task.objective is not None :], strict=True))
    all_moments, witnesses = [], []
    for index, (statement, degree) in enumerate(zip(statements, degrees, strict=True)):
        domain, transform = build_domain(statement, task.unknowns), scaling.transforms[index]
        parts = split_linear(statement.goal.polynomial, task.unknowns).values()
        monomials = [*list_monomials([s.name for s in domain.symbols], degree), *(m for p in parts for m in p.terms)]
        moments = {}
        for monomial in monomials:
            terms = transform.transform_polynomial(as_polynomial(monomial)).terms.items()
            moment = sum((c * values.get((index, m), 0) for m, c in terms), fmpq(0))
            moments[monomial] = moment * scaling.factors[index] * scaling.objective_scale
        all_moments.append(moments)
        matrices = build_localizing_matrices(domain, degree, moments) if statement.goal.relation != "=" else ()
        witnesses.append([witness for matrix in matrices if (witness := find_psd_witness(matrix))])
    if task.objective is None:
        conclusion = Formula(-scaling.objective_scale, ">=", 0)
    else:
        bound = task.objective.terms.get((), 0) - exact.free[0] * scaling.objective_scale
        conclusion = as_term(task.objective) <= bound if maximize else as_term(-task.objective) >= -bound
    return Certificate([ProgramDual(task.unknowns, statements, degrees, conclusion, all_moments, witnesses)]).to_json()


def _scale_unknowns(scaling: ProgramScaling) -> dict[str, Polynomial]:
    return {name: Polynomial({(name,): scale}) for name, scale in scaling.unknown_scales.items()}


def _add_requirement(
    task: ProgramTask,
    scaling: ProgramScaling,
    index: int,
    degree: int,
    blocks: list[Block],
    columns: dict[tuple[int, Monomial], list[Polynomial]],
) -> None:
    """Add a block for each localizing matrix. `columns` receives the coefficients of each moment in all equations."""
    statement, transform = task.requirements[index].statement, scaling.transforms[index]
    names = [symbol.name for symbol in build_domain(statement, task.unknowns).symbols]
    hypotheses = [transform.assume_hypothesis(hypothesis).conclusion for hypothesis in statement.formulas]

    def add_equation(polynomial: Polynomial, marker: Polynomial) -> None:
        for monomial, coefficient in polynomial.terms.items():
            columns[index, monomial].append(marker * coefficient)

    goal = transform.transform_polynomial(statement.goal.polynomial) * scaling.factors[index]
    for name, part in split_linear(goal, task.unknowns).items():
        add_equation(part, _CONSTANT if name is None else Polynomial({(name,): scaling.unknown_scales[name]}))
    for position, hypothesis in enumerate(hypotheses):
        for shift in list_monomials(names, degree - hypothesis.polynomial.degree) if hypothesis.relation == "=" else ():
            marker = Polynomial.from_variable(f"#equation {index} {position} {shift}")
            add_equation(hypothesis.polynomial * as_polynomial(shift), marker)
    domain = Statement(hypotheses, Formula(ZERO, ">=", 0))
    for product in list_hypothesis_products(domain, degree) if statement.goal.relation != "=" else ():
        basis = list_monomials(names, (degree - product.degree) // 2)
        markers = [(f"#block {len(blocks)} {row}",) for row in range(len(basis))]
        blocks.append(Block(ONE, markers))
        for r, c in combinations_with_replacement(range(len(basis)), 2):
            marker = Polynomial({multiply_monomials(markers[r], markers[c]): -1 - (r != c)})
            add_equation(product * as_polynomial(multiply_monomials(basis[r], basis[c])), marker)
