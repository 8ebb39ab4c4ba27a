"""The API in which proofs are written. Nothing here is trusted: every result is a theorem of the kernel."""

import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from sospf.kernel import (
    Certificate,
    Claim,
    Expectation,
    Formula,
    Hypothesis,
    Index,
    InputError,
    LimitError,
    Proof,
    Statement,
    Substitution,
    Symbol,
    Term,
    Theorem,
    rules,
)
from sospf.language.exponents import Power, get_exponent, get_min_power, is_even_power, normalize_power
from sospf.language.functions import get_relation, match_conditional
from sospf.language.printing import show
from sospf.language.tensors import (
    as_scalar,
    as_tensor,
    describe_value,
    flatten_formulas,
    iterate_generic_positions,
    symbols_of,
)
from sospf.prover.replay import apply_substitution, discharge_hypotheses
from sospf.prover.syntactic_bound import KnownFact, SignProver
from sospf.runtime.deadline import DeadlineExceeded
from sospf.runtime.files import write_atomically

from .failure import StepError, diagnose_step, show_truncated
from .instantiate import DEFAULT_STEP_TIMEOUT, resolve_timeout
from .notes import attach_notes, hide_steps, record_lemma, record_step
from .power_laws import raise_equation, raise_inequality, raise_inequality_by_tangent
from .search import MAX_STEP_WORK, StepSearch, strip_quantifiers
from .specialization import specialize_formula, specialize_theorem

Fact = Any  # a hypothesis, a Theorem, a Chain, or a list or dict of those

_MIN_TANGENT_EXPONENT = 32  # From this power of two on, `Lemma.power` avoids products of expanded powers.


class Lemma:
    """The hypotheses of a statement, with the tactics that derive theorems from them.

    Parameters
    ----------
    *hypotheses
        Formulas, expectations, and lists or dicts of them.
    timeout : float or None
        Seconds for the search of each step. None disables the timeout.
    """

    def __init__(self, *hypotheses: Any, timeout: float | None = DEFAULT_STEP_TIMEOUT) -> None:
        self.timeout = resolve_timeout(timeout, math.inf)
        self.hypotheses: tuple[Hypothesis, ...] = tuple(dict.fromkeys(flatten_formulas(hypotheses)))
        for hypothesis in self.hypotheses:
            if not isinstance(hypothesis, Formula | Expectation):
                raise InputError(f"a hypothesis is a formula or an Expectation, not {describe_value(hypothesis)}")
        statement = Statement(self.hypotheses, Formula(0, "=", 0))
        self._formulas, self._indices = dict.fromkeys(statement.formulas), statement.indices
        self.identity = object()  # marks the steps that the outline of its proof shows
        self._signs = SignProver(list(self._formulas))

    def __repr__(self) -> str:
        given = [f"\n  {show_truncated(h)}" for h in self.hypotheses]
        return "a lemma, given" + "".join(given) if given else "a lemma with no hypotheses"

    def have(self, goal: Formula, *facts: Fact, timeout: float | None = None) -> Theorem:
        """Prove `goal` by signs, by multiples of `facts` and of standard facts, or by SDP.

        Parameters
        ----------
        goal : Formula
            The formula to prove.
        *facts
            Hypotheses of the lemma, theorems, chains, and lists or dicts of them.
        timeout : float, optional
            Seconds. Defaults to the timeout of the lemma.

        Returns
        -------
        Theorem

        Raises
        ------
        StepError
            If no proof is found.
        """
        with self._start_search(goal, facts, timeout) as search:
            if (theorem := search.prove_quickly()) is not None:
                return record_step(self.identity, theorem, goal)
            diagnosis = diagnose_step(goal, search, self._formulas)
            attempts = search.iterate_long_attempts(MAX_STEP_WORK) if diagnosis.counterexample is None else ()
            if (theorem := next(filter(None, attempts), None)) is None:
                raise diagnosis.create_error(search.tried)
        return record_step(self.identity, theorem, goal)

    def sos(
        self,
        goal: Formula,
        *facts: Fact,
        abstract: Iterable[Term] = (),
        degree: int | None = None,
        timeout: float | None = None,
    ) -> Theorem:
        """Prove `goal` by SDP: with each sum as a scalar, and then by the dimension-free SDP.

        Parameters
        ----------
        goal, *facts, timeout
            As for `have`.
        abstract : iterable of Term
            Further terms to treat as scalars.
        degree : int, optional
            The maximum degree of the proof, in those scalars.

        Returns
        -------
        Theorem
        """
        opaque = list(abstract)
        with self._start_search(goal, facts, timeout) as search:
            if (theorem := search.prove_by_sdp(opaque, degree)) is None:
                raise diagnose_step(goal, search, self._formulas, opaque).create_error(search.tried)
        return record_step(self.identity, theorem, goal)

    def chain(self, start: object) -> Chain:
        """Start a chain of inequalities at the term `start`."""
        return Chain(self, as_scalar(start), as_scalar(start), ())

    @hide_steps()
    def times(self, *factors: Fact | Term) -> Theorem:
        """Multiply `factors`: facts, each read as `larger − smaller`, and syntactically nonnegative terms."""
        return rules.multiply(*[self.have(f >= 0) if isinstance(f, Term) else self.as_theorem(f) for f in factors])

    @hide_steps()
    def power(self, fact: Fact, exponent: Power, *facts: Fact) -> Theorem:
        """Raise both sides of `fact` to `exponent`. For a ≤ b, a ≥ 0 must be syntactic or follow from `facts`."""
        theorem = self.as_theorem(fact)
        large, small = theorem.conclusion.left, theorem.conclusion.right
        if isinstance(exponent := normalize_power(exponent), Term):
            return self._raise_to_symbolic_power(theorem, exponent, facts)
        if exponent < 1:
            raise InputError(f"the exponent must be 1 or more, not {exponent}")
        if exponent == 1:
            return theorem
        if theorem.conclusion.relation == "=":
            cofactor = Term("add", [large**k * small ** (exponent - 1 - k) for k in range(exponent)])
            return rules.restate(rules.scale(theorem, cofactor), large**exponent == small**exponent)
        half, sign = exponent // 2, self.have(small >= 0, *facts)
        if exponent >= _MIN_TANGENT_EXPONENT and exponent.bit_count() == 1:
            return raise_inequality_by_tangent(theorem, sign, exponent)
        # With A ≥ B ≥ 0 for half the exponent, A² − B² = (A − B)² + 2B(A − B). Only one factor needs the proof.
        lower = rules.square(small ** (half // 2)) if half % 2 == 0 else rules.multiply(*[sign] * half)
        gap = rules.square(large**half - small**half)
        result = rules.add(gap, rules.multiply(rules.number(2), lower, self.power(theorem, half, sign)))
        if exponent % 2:
            result = rules.add(rules.multiply(sign, result), rules.multiply(rules.square(large**half), theorem))
        return rules.restate(result, large**exponent >= small**exponent)

    def induction(
        self, goal: Formula, exponent: Term, *facts: Fact, step: Callable[[Theorem], Fact] | None = None
    ) -> Theorem:
        """Prove `goal` by induction on `exponent`, from `facts`. No hypothesis that is used may mention `exponent`.

        Parameters
        ----------
        goal : Formula
            The formula to prove for all values of `exponent`.
        exponent : Term
            A symbolic exponent t.
        *facts
            Cited in the base case and in the step.
        step : callable, optional
            Receives the induction hypothesis, and returns the facts from which `have` proves `goal` at t + 1.
            By default that fact is the induction hypothesis itself.

        Returns
        -------
        Theorem
        """
        if (symbol := get_exponent(exponent)) is None:
            raise InputError(f"induction needs an exponent such as exponent('t'), not {describe_value(exponent)}")
        formula = strip_quantifiers(goal)
        hypothesis, successor = rules.assume(formula), specialize_formula(formula, {symbol: exponent + 1})
        cited = step(hypothesis) if step else hypothesis
        with hide_steps():
            base = self.have(specialize_formula(formula, {symbol: symbol.minimum}), facts)
            inductive = self.have(successor, cited, facts)
        return record_step(self.identity, rules.induction(base, inductive, formula, symbol, exponent), goal)

    def divide(self, goal: Formula, divisor: Term | Theorem, *facts: Fact) -> Theorem:
        """Prove `goal` times `divisor` from `facts`, and divide. `divisor` is a positive term, or a theorem s > 0."""
        with hide_steps():
            positive = divisor if isinstance(divisor, Theorem) else self.have(divisor > 0)
            product = self.have(Formula(positive.conclusion.difference * goal.difference, goal.relation, 0), *facts)
        return record_step(self.identity, rules.divide(product, positive, goal), goal)

    def cases(
        self, term: Term, positive: Callable[[Theorem], Theorem], otherwise: Callable[[Theorem], Theorem]
    ) -> Theorem:
        """Split on the sign of `term`: `positive` proves the goal from `term > 0`, and `otherwise` from `term <= 0`."""
        theorem = rules.cases(otherwise(rules.assume(term <= 0)), positive(rules.assume(term > 0)), -term)
        return record_step(self.identity, theorem, theorem.conclusion)

    def expect(self, expectation: Expectation, fact: Fact) -> Theorem:
        """Apply `expectation` to both sides of `fact`."""
        return rules.expect(self.as_theorem(fact), expectation)

    def use(self, proof: Proof | Theorem, values: Mapping[Any, Any], *facts: Fact) -> Theorem:
        """Instantiate `proof` at `values`. Its hypotheses that this lemma lacks are proved from `facts`."""
        if isinstance(proof, Proof):
            proof = rules.restate(proof.theorem, strip_quantifiers(proof.statement.goal))
        proof, substitution = _specialize_exponents(proof, values), _build_substitution(values)
        required = [substitution.apply_to_hypothesis(hypothesis) for hypothesis in proof.hypotheses]
        missing = [formula for formula in required if isinstance(formula, Formula) and formula not in self._formulas]
        with hide_steps():
            proofs: dict[Hypothesis, Theorem] = {formula: self.have(formula, *facts) for formula in missing}
        return record_lemma(self.identity, discharge_hypotheses(proof, substitution, proofs))

    def apply(self, fact: Fact, values: Mapping[Any, Any], *facts: Fact) -> Theorem:
        """Instantiate `fact`, a `for_all(..., given=condition)`, at `values`, and prove `condition` from `facts`."""
        self._resolve_facts([fact])
        instance = at(fact, values)
        if (parts := match_conditional(instance.conclusion)) is None:
            raise InputError("apply takes a for_all(..., given=condition): for any other fact, write at(fact, values)")
        indicator, body = parts
        with hide_steps():
            is_one = self.have(indicator == 1, self.have(get_relation(indicator), *facts))
        theorem = rules.restate(rules.add(instance, rules.scale(is_one, -body.difference)), body)
        return record_step(self.identity, theorem, body)

    def qed(self, goal: Formula | Theorem | Chain, *facts: Fact) -> Proof:
        """Prove `goal` from `facts`, and return the lemma's `Proof`. `goal` may be a theorem or a chain."""
        if isinstance(goal, Theorem | Chain):
            fact = self.as_theorem(goal)
            return self.qed(fact.conclusion, fact, *facts)
        theorem = self.have(goal, *facts)
        for hypothesis in theorem.hypotheses:
            if hypothesis not in self.hypotheses:
                raise StepError(f"the proof rests on what is no hypothesis of the lemma:\n  {show(hypothesis)}")
        return attach_notes(Proof(Statement(self.hypotheses, goal), theorem), self.identity)

    def as_theorem(self, fact: Fact) -> Theorem:
        """Convert `fact` to a theorem. The variables of a 'for all' become free."""
        (known,), _ = self._resolve_facts([fact])
        return known if isinstance(known, Theorem) else rules.assume(known)

    def _raise_to_symbolic_power(self, theorem: Theorem, power: Term, facts: Sequence[Fact]) -> Theorem:
        if theorem.conclusion.relation == "=":
            return raise_equation(theorem, power)
        small_sign = self.have(theorem.conclusion.right >= 0, *facts)
        if is_even_power(power) and get_min_power(power) >= 2:
            return raise_inequality_by_tangent(theorem, small_sign, power)
        large_sign = self._signs.derive_sign(theorem.conclusion.left) or rules.add(theorem, small_sign)
        return raise_inequality(theorem, large_sign, small_sign, power)

    @contextmanager
    def _start_search(self, goal: Formula, facts: Sequence[Fact], timeout: float | None) -> Iterator[StepSearch]:
        if not isinstance(goal, Formula):
            raise InputError(f"a goal is one formula, not {describe_value(goal)}")
        seconds = resolve_timeout(timeout, self.timeout)
        try:
            yield StepSearch(goal, *self._resolve_facts(facts), self._indices, time.monotonic() + seconds)
        except DeadlineExceeded:
            raise StepError(
                f"cannot show the goal within timeout={seconds:g} s: raise the timeout, or take smaller steps\n"
                f"  goal      {show_truncated(goal)}"
            ) from None

    def _resolve_facts(self, facts: Sequence[Fact]) -> tuple[list[KnownFact], SignProver]:
        known = [fact.theorem if isinstance(fact, Chain) else fact for fact in flatten_formulas(facts)]
        for fact in known:
            if isinstance(fact, Proof):
                raise InputError("to cite a finished proof, write lemma.use(proof, {})")
            if not isinstance(fact, Formula | Theorem):
                raise InputError(f"a fact is a hypothesis, a theorem or a chain, not {describe_value(fact)}")
            if isinstance(fact, Formula) and fact not in self._formulas:
                raise StepError(f"this is cited, but is no hypothesis of the lemma:\n  {show(fact)}")
        theorems = [fact for fact in known if isinstance(fact, Theorem) and fact.conclusion.relation != "="]
        return known, SignProver([*self._signs.known, *theorems]) if theorems else self._signs


class Chain:
    """`start ≤ … ≤ end`, or the same with ≥, with a theorem for each link."""

    def __init__(self, lemma: Lemma, start: Term, end: Term, links: tuple[tuple[str, Theorem], ...]) -> None:
        self.lemma, self.start, self.end, self.links = lemma, start, end, links

    def __repr__(self) -> str:
        return show_truncated(self.theorem if self.links else self.start)

    def le(self, term: object, *facts: Fact) -> Chain:
        """Return the chain extended by `end <= term`, proved from `facts`."""
        return self._append_link("<=", as_scalar(term), facts)

    def ge(self, term: object, *facts: Fact) -> Chain:
        """Return the chain extended by `end >= term`, proved from `facts`."""
        return self._append_link(">=", as_scalar(term), facts)

    def eq(self, term: object, *facts: Fact) -> Chain:
        """Return the chain extended by `end == term`, proved from `facts`."""
        return self._append_link("=", as_scalar(term), facts)

    @cached_property
    def theorem(self) -> Theorem:
        links = [link for _, link in self.links]
        if any(direction == "<=" for direction, _ in self.links):
            return join_links(self.lemma, links, self.start <= self.end)
        return join_links(self.lemma, links, Formula(self.start, rules.add(*links).conclusion.relation, self.end))

    def _append_link(self, direction: str, term: Term, facts: Sequence[Fact]) -> Chain:
        if {direction, *[earlier for earlier, _ in self.links]} >= {"<=", ">="}:
            raise InputError("a chain cannot have both <= and >=")
        goal = self.end <= term if direction == "<=" else Formula(self.end, direction, term)
        try:
            with hide_steps():
                link = rules.restate(self.lemma.have(goal, *facts), goal)
        except StepError as error:
            error.args = (f"link {len(self.links) + 1} of the chain: {error}",)
            raise
        return Chain(self.lemma, self.start, term, (*self.links, (direction, link)))


def join_links(lemma: Lemma, links: Sequence[Theorem], goal: Formula) -> Theorem:
    """Prove `goal`, the ends of a chain, from its `links`, whose equations read from left to right."""
    parts = [rules.scale(link, -1) if goal.is_mirrored and link.conclusion.relation == "=" else link for link in links]
    return record_step(lemma.identity, rules.restate(rules.add(*parts), goal), goal, links)


def at(fact: Fact, values: Mapping[Any, Any]) -> Theorem:
    """Instantiate `fact` at `values`, as in `at(bound, {v: x - y, i: j})`. A hypothesis admits only bound variables."""
    if isinstance(fact, Formula):
        return rules.assume(fact, _build_substitution(values))
    theorem = _specialize_exponents(fact.theorem if isinstance(fact, Chain) else fact, values)
    return apply_substitution(theorem, _build_substitution(values))


def save(path: str | os.PathLike[str], *claims: Claim) -> None:
    """Write `claims` to `path` as one certificate. Raise LimitError if `sospf check` would exceed its work limit."""
    if not isinstance(path, str | os.PathLike) or not claims or not all(isinstance(claim, Claim) for claim in claims):
        raise InputError("write save(path, proof, ...), where a proof is what lemma.qed returns")
    text = Certificate(claims).to_json()
    try:
        Certificate.from_json(text)  # Only replay applies the work limit for the certificate's length.
    except LimitError as error:
        raise LimitError(
            f"{os.fspath(path)} was not written, since `sospf check` would refuse it: {error}. "
            "Prove the step for plain variables, and substitute long expressions with `at`"
        ) from None
    write_atomically(path, text)


def _specialize_exponents(theorem: Theorem, values: Mapping[Any, Any]) -> Theorem:
    """Return `theorem` with the entries of `values` applied whose keys are exponents."""
    powers = {exponent: new for old, new in values.items() if old is not new and (exponent := get_exponent(old))}
    return specialize_theorem(theorem, powers) if powers else theorem


def _build_substitution(values: Mapping[Any, Any]) -> Substitution:
    symbols: dict[Symbol, tuple[tuple[Index, ...], Term]] = {}
    for old, new in values.items():
        if not isinstance(old, Index) and old is not new and not get_exponent(old):
            (symbol, *_), declared, value = symbols_of(old), as_tensor(old), as_tensor(new)
            if declared.axes != value.axes:
                raise InputError(f"{symbol.stem} has the shape {declared.axes}, and its value {value.axes}")
            formal, positions = iterate_generic_positions(value.axes, value.used_names)
            for position in positions:
                (entry,) = declared.entry(*position).symbols
                symbols[entry] = tuple(formal), value.entry(*position)
    return Substitution(symbols, {old: new for old, new in values.items() if isinstance(old, Index)})
