"""Diagnostics of a failed step: the goal, the residual and, if one is found, a counterexample."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import takewhile

from sospf.kernel import (
    Counterexample,
    Exponent,
    Formula,
    InputError,
    LimitError,
    ProofError,
    Statement,
    Term,
    Theorem,
    iterate_subterms,
)
from sospf.language.printing import show
from sospf.prover.syntactic_bound import SignProver
from sospf.runtime.deadline import DeadlineExceeded

from .dimension_free.premises import get_formula
from .instantiate import SymbolicPointModel, certify_counterexample
from .search import StepSearch, is_entrywise, strip_quantifiers
from .small_models import find_candidate_within
from .specialization import specialize_formula

EXPONENT_TRIAL_COUNT = 3  # A symbolic exponent is tried at this many values, from its minimum on.
MAX_PRINTED_HYPOTHESES = 4
REFUTATION_TIMEOUT = 0.5
SMALL_CASE_TIMEOUT = 0.5
OBLIGATION_TIMEOUT = 5.0  # For proving the 'for all' facts at a candidate point.

show_truncated = partial(show, limit=12)


class StepError(ProofError):
    """A step of a proof could not be proved.

    Attributes
    ----------
    residual : Term or None
        The goal minus the closest combination of the cited facts.
    counterexample : Counterexample or None
        A point that satisfies the cited facts and the entrywise hypotheses, such as signs, and violates the goal.
        Its statement has integers in place of any symbolic exponents.
    """

    residual: Term | None = None
    counterexample: Counterexample | None = None


@dataclass(frozen=True)
class Diagnosis:
    """What is known of a step that the search has not proved. `hypotheses` are those of the lemma that it concerns."""

    goal: Formula
    search: StepSearch
    opaque: Sequence[Term]
    hypotheses: Sequence[Formula]
    counterexample: Counterexample | None
    small_cases: Sequence[tuple[dict[str, int], Statement]]  # sizes with no counterexample, and the step written out
    exponents: Mapping[Exponent, int]  # the values at which the step was specialized to find `counterexample`

    def create_error(self, tried: Sequence[str]) -> StepError:
        """Build the error. It lists the methods in `tried` unless there is a counterexample."""
        goal, known, step = self.goal, self.search.known, self.search.select_diagnostic_step(self.opaque)
        residual = step.abstraction.concretize_polynomial(step.find_residual())
        rows = [("goal", show_truncated(goal)), *[("from", show_truncated(get_formula(fact))) for fact in known]]
        if step.goal.difference.indices - goal.difference.indices:
            rows.append(("summand", show_truncated(step.goal)))
        rows.append(("residual", show_truncated(residual)))
        proved = takewhile(lambda case: _is_provable(case[1], self.search.deadline), self.small_cases)
        rows += [("holds at", ", ".join(_format_sizes(sizes))) for sizes, _ in proved]
        if self.counterexample is None:
            rows += [("tried", line) for line in _summarize_attempts(tried)]
            rows.append(
                ("note", "no counterexample was found: the step may be true but too large, so try smaller ones")
            )
        else:
            rows += _describe_counterexample(self.counterexample, self.exponents)
        symbols = goal.difference.symbols.union(*[get_formula(fact).difference.symbols for fact in known])
        used = set(map(get_formula, known)).union(*[fact.hypotheses for fact in known if isinstance(fact, Theorem)])
        unused = [
            hypothesis for hypothesis in self.hypotheses if hypothesis not in used and not is_entrywise(hypothesis)
        ]
        unused.sort(key=lambda hypothesis: len(hypothesis.free_symbols - symbols))
        rows += [("not cited", show_truncated(hypothesis)) for hypothesis in unused[:MAX_PRINTED_HYPOTHESES]]
        if len(unused) > MAX_PRINTED_HYPOTHESES:
            rows.append(("", f"... and {len(unused) - MAX_PRINTED_HYPOTHESES} more"))
        error = StepError("cannot show the goal\n" + "\n".join(f"  {label:<9} {text}" for label, text in rows))
        error.residual, error.counterexample = residual, self.counterexample
        return error


def diagnose_step(
    goal: Formula, search: StepSearch, hypotheses: Iterable[Formula], opaque: Sequence[Term] = ()
) -> Diagnosis:
    """Look for a counterexample to `goal` that satisfies the facts of `search` and the entrywise `hypotheses`."""
    cited = list(map(get_formula, search.known))
    symbols = goal.difference.symbols.union(*[formula.difference.symbols for formula in cited])
    related = [hypothesis for hypothesis in hypotheses if hypothesis.free_symbols & symbols]
    small_cases: list[tuple[dict[str, int], Statement]] = []
    signs = list(filter(is_entrywise, related))
    declared = [term.data for term in iterate_subterms(f.difference for f in (goal, *cited)) if term.op == "expect"]
    exponents = [s for s in symbols.union(*[E.free_symbols for E in declared]) if isinstance(s, Exponent)]
    for offset in range(EXPONENT_TRIAL_COUNT if exponents else 1):
        values = {exponent: exponent.minimum + offset for exponent in exponents}
        with suppress(InputError):  # A denominator is 0 at these values.
            (body,), facts, bounds = ([specialize_formula(f, values) for f in part] for part in ([goal], cited, signs))
            if found := _find_counterexample(body, facts, bounds, search.deadline, [] if exponents else small_cases):
                return Diagnosis(goal, search, opaque, related, found, small_cases, values)
    return Diagnosis(goal, search, opaque, related, None, small_cases, {})


def _format_sizes(sizes: Mapping[str, int]) -> list[str]:
    return [f"|{name}| = {size}" for name, size in sizes.items()]


def _describe_counterexample(found: Counterexample, exponents: Mapping[Exponent, int]) -> list[tuple[str, str]]:
    powers = sorted(f"{exponent.name} = {value}" for exponent, value in exponents.items())
    values = [f"{name} = {value}" for name, value in sorted(found.values.items())]
    positions = [f"{index.name} = {position}" for index, position in found.positions.items()]
    rows = [("fails at", ", ".join([*powers, *_format_sizes(found.sizes), *positions, *values]) or "every point")]
    for name in sorted(found.sizes):
        if found.values.get(name, found.sizes[name]) != found.sizes[name]:
            rows.append(("note", f"the number {name} is not the size of the set {name}: cite Sum(i, 1) == {name}"))
    return rows


def _summarize_attempts(tried: Sequence[str]) -> list[str]:
    """Keep the last line of each method. The method is the text before the sizes of its blocks."""
    return list({line.partition(" (")[0]: line for line in tried}.values())


def _is_provable(statement: Statement, deadline: float) -> bool:
    deadline = min(deadline, time.monotonic() + SMALL_CASE_TIMEOUT)
    with suppress(DeadlineExceeded, LimitError):
        search = StepSearch(statement.goal, statement.formulas, SignProver(statement.formulas), frozenset(), deadline)
        return search.prove_quickly() is not None
    return False


def _find_counterexample(
    goal: Formula,
    cited: Sequence[Formula],
    signs: Sequence[Formula],
    deadline: float,
    small_cases: list[tuple[dict[str, int], Statement]],
) -> Counterexample | None:
    """Try the sizes 1, 2 and 3, and append to `small_cases` those at which no counterexample is found."""
    # A fact holds at every index that the goal does not fix, and at every value of its bound symbols.
    scope = goal.difference.indices
    facts = [
        Formula(f.left, f.relation, f.right, sorted(f.difference.indices - scope | {*f.indices}), f.symbols)
        for f in cited
    ]
    body = strip_quantifiers(goal)
    terms = list(iterate_subterms(formula.difference for formula in (body, *facts, *signs)))
    sets = sorted({index.set for term in terms for index in (*term.indices, *[term.data] * (term.op == "sum"))})
    expectations = list({term.data: None for term in terms if term.op == "expect"})
    for size in (1, 2, 3) if sets else (1,):
        sizes, positions = dict.fromkeys(sets, size), {index: k % size for k, index in enumerate(sorted(scope))}
        # Too large to ground, or the point is outside the system of an Ẽ.
        with suppress(InputError, ProofError):
            statement, model = Statement([*signs, *facts, *expectations], body), SymbolicPointModel(sizes, {})
            *given, last = [each for f in (*signs, *facts, body) for each in model.ground_formula(f, positions)]
            if (values := find_candidate_within(given, last, deadline, REFUTATION_TIMEOUT)) is not None:
                proof_deadline = min(deadline, time.monotonic() + OBLIGATION_TIMEOUT)
                return certify_counterexample(statement, values, sizes, positions, proof_deadline)
            # Grounding evaluates Ẽ at a point and fixes the goal's indices, which covers only some cases.
            if sets and not expectations and (size == 1 or not scope):
                small_cases.append((sizes, Statement(given, last)))
    return None
