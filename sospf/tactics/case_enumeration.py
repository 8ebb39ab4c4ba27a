"""Split a scalar statement by the values of its Boolean variables, and solve the equations that become linear."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, combinations_with_replacement, islice, product

from flint import fmpq

from sospf.kernel import Formula, Polynomial, Statement, Symbol
from sospf.kernel.rules import satisfies_relation

_MAX_ASSIGNMENTS = 256


@dataclass(frozen=True)
class Case:
    """A `statement` in the remaining variables, and the `solved` variables as polynomials in those."""

    statement: Statement
    solved: Mapping[str, Polynomial]

    def complete_point(self, point: Mapping[str, fmpq]) -> dict[str, fmpq]:
        """Extend `point` by the solved variables. A variable that `point` lacks is 0."""
        values = {x: Polynomial.from_constant(point.get(x, 0)) for p in self.solved.values() for x in p.variables}
        return {**point, **{x: p.substitute(values).terms.get((), fmpq(0)) for x, p in self.solved.items()}}


def iterate_cases(statement: Statement) -> Iterator[Case]:
    """Yield the cases of the flat `statement` in which no hypothesis is a false claim about numbers."""
    booleans = sorted({name for formula in statement.formulas if (name := _find_boolean_variable(formula))})
    for assignment in islice(_iterate_assignments(booleans), _MAX_ASSIGNMENTS):
        if case := _solve_linear_equations(statement, assignment):
            yield case


def _find_boolean_variable(formula: Formula) -> str | None:
    match formula.polynomial.variables:
        case [name] if formula.relation == "=":
            gap = Polynomial({(name, name): 1, (name,): -1})
            return name if formula.polynomial in (gap, -gap) else None
    return None


def _iterate_assignments(names: Sequence[str]) -> Iterator[dict[str, Polynomial]]:
    """Yield assignments of 0 and 1. If all `names` are entries of vectors of one size, skip permuted positions."""
    rows = defaultdict(list)
    for name in names:
        rows[name.removeprefix(Symbol(name).stem)].append(name)
    patterns = {tuple(Symbol(name).stem for name in row) for row in rows.values()}
    choices: Iterator[Sequence[int]] = product((1, 0), repeat=len(names))
    if len(patterns) == 1 and not any("," in position for position in rows):
        row_values = list(islice(product((1, 0), repeat=len(names) // len(rows)), _MAX_ASSIGNMENTS))
        choices = (list(chain(*choice)) for choice in combinations_with_replacement(row_values, len(rows)))
    for choice in choices:
        yield dict(zip(chain(*rows.values()), map(Polynomial.from_constant, choice), strict=True))


def _solve_linear_equations(statement: Statement, values: dict[str, Polynomial]) -> Case | None:
    constraints = [(formula.polynomial, formula.relation) for formula in statement.formulas]
    goal, solved = statement.goal.polynomial, dict[str, Polynomial]()
    while True:
        solved = {name: polynomial.substitute(values) for name, polynomial in solved.items()} | values
        constraints, goal = [(p.substitute(values), relation) for p, relation in constraints], goal.substitute(values)
        if not all(p.value is None or satisfies_relation(p.value, relation) for p, relation in constraints):
            return None
        constraints = [(p, relation) for p, relation in constraints if p.value is None]
        equations = sorted(
            (p for p, relation in constraints if relation == "="), key=lambda p: (p.degree, len(p.terms))
        )
        if not (values := next(filter(None, map(_solve_equation, equations)), {})):
            break
    if satisfies_relation(goal.value, statement.goal.relation):
        return None
    hypotheses = [Formula(polynomial, relation, 0) for polynomial, relation in constraints]
    return Case(Statement(hypotheses, Formula(goal, statement.goal.relation, 0)), solved)


def _solve_equation(polynomial: Polynomial) -> dict[str, Polynomial]:
    """Solve `polynomial` = 0 for a variable that occurs only in a linear term, if there is one."""
    for name in polynomial.variables:
        if [monomial for monomial in polynomial.terms if name in monomial] == [(name,)]:
            return {name: Polynomial.from_variable(name) - polynomial * (1 / polynomial.terms[name,])}
    return {}
