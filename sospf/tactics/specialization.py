"""Replace the symbolic exponents of a statement or a proof. An induction up to a concrete value is unrolled."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, overload

from sospf.kernel import (
    Expectation,
    Exponent,
    Formula,
    InputError,
    Proof,
    Statement,
    Substitution,
    Term,
    Theorem,
    as_term,
    iterate_subterms,
    rules,
)
from sospf.kernel.terms import iterate_postorder
from sospf.language.exponents import Power, get_exponent, get_min_power, normalize_power, to_degree
from sospf.language.term_printer import degree_to_term
from sospf.prover.replay import replay_theorem


@overload
def specialize(source: Proof, values: Mapping[str, Any]) -> Proof: ...
@overload
def specialize(source: Statement, values: Mapping[str, Any]) -> Statement: ...
def specialize(source: Proof | Statement, values: Mapping[str, Any]) -> Proof | Statement:
    """Replace symbolic exponents in a proof or a statement. Index sets stay symbolic, and the kernel checks the result.

    Parameters
    ----------
    source : Proof or Statement
        What to specialize.
    values : mapping
        By name, the new value of each exponent to replace: an integer, or a term a·u + b in an exponent u.

    Returns
    -------
    Proof or Statement

    Raises
    ------
    InputError
        If a name is not an exponent of `source`, or a value can be less than the minimum of its exponent.
    """
    statement = source.statement if isinstance(source, Proof) else source
    exponents = {exponent.name: exponent for exponent in list_exponents(statement)}
    for name in sorted(values.keys() - exponents.keys()):
        raise InputError(f"the statement has no exponent {name}; it has {', '.join(exponents) or 'none'}")
    powers = {exponents[name]: value for name, value in values.items()}
    replacement = _Replacement(powers)
    result = Statement(
        map(replacement.replace_exponents, statement.hypotheses), replacement.replace_exponents(statement.goal)
    )
    if isinstance(source, Statement):
        return result
    # An exponent that occurs only inside the proof may take any value.
    internal = {t: t.minimum for t in _collect_proof_exponents(source.theorem)[source.theorem] - {*exponents.values()}}
    return Proof(result, specialize_theorem(source.theorem, internal | powers))


def list_exponents(statement: Statement) -> list[Exponent]:
    """Return the symbolic exponents of `statement`, by name."""
    return [symbol for symbol in statement.symbols if isinstance(symbol, Exponent)]


def specialize_formula(formula: Formula, values: Mapping[Exponent, Power]) -> Formula:
    """Return `formula` with `values` for its exponents."""
    result: Formula = _Replacement(values).replace_exponents(formula) if values else formula
    return result


def eliminate_exponents[Result: (Proof, Statement)](
    source: Result, values: Mapping[str, Any]
) -> tuple[Result, dict[str, Any]]:
    """Specialize `source` at `values`, which must give all its exponents. Return it with the other `values`."""
    names = [exponent.name for exponent in list_exponents(source.statement if isinstance(source, Proof) else source)]
    for name in names:
        if not hasattr(values.get(name), "__index__"):
            raise InputError(f"the exponent {name} needs an integer value, as in {{{name!r}: 2}}")
    is_symbolic = names or (isinstance(source, Proof) and uses_exponents(source.theorem))
    result = specialize(source, {name: values[name] for name in names}) if is_symbolic else source
    return result, {name: value for name, value in values.items() if name not in names}


def uses_exponents(theorem: Theorem) -> bool:
    """Return whether any step of `theorem` is an induction, or has an exponent in its conclusion."""
    return any(s.rule == "induction" or any(map(get_exponent, s.conclusion.free_symbols)) for s in theorem.steps())


def specialize_theorem(theorem: Theorem, values: Mapping[Exponent, Power]) -> Theorem:
    """Rebuild `theorem` with `values` for its free exponents."""
    exponents = _collect_proof_exponents(theorem)
    rebuilt: dict[tuple[Any, ...], Theorem] = {}

    def rebuild_proof(root: Theorem, replacement: _Replacement) -> Theorem:
        def make_key(step: Theorem) -> tuple[Any, ...]:
            return step, *[replacement.degrees.get(exponent) for exponent in exponents[step]]

        def get_pending_premises(step: Theorem) -> Iterable[Theorem]:
            return () if step.rule == "induction" or make_key(step) in rebuilt else step.premises

        for step in iterate_postorder([root], get_pending_premises):
            if (key := make_key(step)) in rebuilt:
                continue
            if step.rule == "induction":
                rebuilt[key] = rebuild_induction(step, replacement)
            else:
                arguments = [
                    rebuilt[make_key(a)] if isinstance(a, Theorem) else replacement.replace_exponents(a)
                    for a in step.arguments
                ]
                rebuilt[key] = getattr(rules, step.rule)(*arguments)
        return rebuilt[make_key(root)]

    def rebuild_induction(induction: Theorem, outer: _Replacement) -> Theorem:
        base, step, formula, k, value = induction.arguments
        target = normalize_power(outer.replace_exponents(value))
        if not isinstance(target, int):
            inner = _Replacement({t: power for t, power in outer.values.items() if t != k})
            premises = rebuild_proof(base, inner), rebuild_proof(step, inner)
            return rules.induction(*premises, inner.replace_exponents(formula), k, target)
        inner = _Replacement({**outer.values, k: k.minimum})
        result = rebuild_proof(base, inner)
        for position in range(k.minimum, target):
            inner = _Replacement({**outer.values, k: position})
            result = unroll_step(step, formula, rules.restate(result, inner.replace_exponents(formula)), inner)
        return rules.restate(result, outer.replace_exponents(induction.conclusion))

    def unroll_step(root: Theorem, hypothesis: Formula, previous: Theorem, replacement: _Replacement) -> Theorem:
        def replace_step(step: Theorem) -> Theorem | None:
            if hypothesis not in step.hypotheses:
                return rebuild_proof(step, replacement)
            return previous if step.rule == "assume" else None

        return replay_theorem(root, replace_step, replacement.replace_exponents)

    return rebuild_proof(theorem, _Replacement(values))


class _Replacement:
    """Puts `values` for exponents in terms, and in whatever contains terms, including the definition of an Ẽ."""

    def __init__(self, values: Mapping[Exponent, Power]) -> None:
        self.values = {exponent: normalize_power(value) for exponent, value in values.items()}
        self.degrees = {exponent: to_degree(value) for exponent, value in values.items()}
        for exponent, degree in self.degrees.items():
            if get_min_power(self.values[exponent]) < exponent.minimum:
                raise InputError(f"the exponent {exponent.name} must be {exponent.minimum} or more, not {degree}")
        self._apply_to_term = cache(self._replace_in_term)
        self._apply_to_expectation = cache(self._replace_in_expectation)

    def replace_exponents(self, value: Any) -> Any:
        """Apply the replacement to `value`, a hypothesis or any argument of a rule other than a premise."""
        match value:
            case Term():
                return self._apply_to_term(value)
            case Expectation():
                return self._apply_to_expectation(value)
            case Formula():
                left, right = self.replace_exponents(value.left), self.replace_exponents(value.right)
                return Formula(left, value.relation, right, value.indices, value.symbols)
            case Substitution():
                entries = {
                    symbol: (formal, self.replace_exponents(term)) for symbol, (formal, term) in value.values.items()
                }
                return Substitution(entries, value.indices)
        return tuple(map(self.replace_exponents, value)) if type(value) is tuple else value

    def _replace_in_expectation(self, expectation: Expectation) -> Expectation:
        degree = self.replace_exponents(degree_to_term(expectation.degree))
        return Expectation(
            expectation.name, degree, expectation.indeterminates, self.replace_exponents(expectation.system)
        )

    def _replace_in_term(self, term: Term) -> Term:
        if term.op == "symbol" and term.data[0] in self.values:
            return as_term(self.values[term.data[0]])
        args = [self._apply_to_term(arg) for arg in term.args]
        if term.op == "expect":
            return self.replace_exponents(term.data)(args[0])
        if all(new is old for new, old in zip(args, term.args, strict=True)):
            return term
        if term.op == "symbolic_power":
            power = normalize_power(args[1])
            result = args[0] if to_degree(power) == 1 else args[0] ** power
        else:
            result = Term(term.op, args, term.data)
        is_number = not result.symbols and all(arg.op == "polynomial" for arg in args)
        return as_term(result.expanded) if is_number and result.expanded.value is not None else result


def _collect_proof_exponents(theorem: Theorem) -> dict[Theorem, frozenset[Exponent]]:
    """Map each step of `theorem` to the exponents that occur free in its proof."""
    exponents: dict[Theorem, frozenset[Exponent]] = {}
    for step in theorem.steps():
        inherited = frozenset().union(*[exponents[premise] for premise in step.premises])
        if step.rule == "induction":
            _, _, formula, k, value = step.arguments
            exponents[step] = ((inherited | _collect_exponents(formula)) - {k}) | _collect_exponents(value)
        else:
            exponents[step] = inherited | _collect_exponents(step.arguments)
    return exponents


def _collect_exponents(value: Any) -> frozenset[Exponent]:
    match value:
        case Term():
            declared = tuple(term.data for term in iterate_subterms([value]) if term.op == "expect")
            return frozenset(s for s in value.symbols if isinstance(s, Exponent)) | _collect_exponents(declared)
        case Expectation():
            return frozenset(symbol for symbol in value.free_symbols if isinstance(symbol, Exponent))
        case Formula():
            return _collect_exponents(value.difference)
        case Substitution():
            return _collect_exponents(tuple(term for _, term in value.values.values()))
    return frozenset().union(*map(_collect_exponents, value)) if type(value) is tuple else frozenset()
