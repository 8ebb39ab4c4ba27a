"""Prove the steps of a lemma file, each with the tactic that its reasons select."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from sospf.kernel import (
    Certificate,
    Formula,
    Index,
    InputError,
    Proof,
    ProofError,
    Symbol,
    Term,
    Theorem,
    iterate_subterms,
    rules,
)
from sospf.language.fact_forms import find_fact_name
from sospf.language.lemmas.array_builder import build_family
from sospf.language.lemmas.reader import METHODS, LemmaFile, LemmaSource, read_lemma
from sospf.language.lemmas.scope import NameTable
from sospf.language.lemmas.step_parser import FileStep, Link, Reason
from sospf.language.tensors import Tensor, as_scalar, create_fresh_indices
from sospf.prover.induction import Power, normalize_power
from sospf.prover.replay import collect_free_symbols
from sospf.prover.search_report import SearchReport
from sospf.prover.syntactic_bound import SignProver
from sospf.sdp.isolation import report_progress

from . import inequalities
from .failure import StepError
from .lemma import Lemma, at, join_links
from .notes import attach_notes, hide_steps, record_step, set_label
from .search import strip_quantifiers

_USAGES = {
    "am_gm": "am_gm(x, y)",
    "cauchy_schwarz": "cauchy_schwarz(x, y)",
    "triangle": "triangle(a, b, ..., m), or with one weight after m for each term",
    "jensen": "jensen(a, b, ..., m, then one weight for each term)",
    "holder": "holder(w, x, m) for two vectors, or holder(w[i], x[i], m)",
    "term_le_sum": "term_le_sum(f[i])",
    "pseudo_cauchy_schwarz": "pseudo_cauchy_schwarz(f, g), in a lemma with one pseudo-expectation",
    "pseudo_holder": "pseudo_holder(f, t), in a lemma with one pseudo-expectation",
}


class FailedStepError(StepError):
    """A step of a lemma file is not proved. `line` is its line number in the file that the message names."""

    line = 0


def search_lemma_file(source: LemmaSource, degree: int | None, deadline: float) -> SearchReport:
    """The worker's entry point: check the steps of the lemma file `source` before `deadline`."""

    def report_step(label: str, line: int) -> None:
        report_progress(SearchReport(tried=[f"{label}, line {line}"], failed_line=line))

    try:
        proof = prove_lemma_file(read_lemma(source), deadline, report_step)
    except FailedStepError as error:
        return SearchReport(notes=[str(error)], failed_line=error.line, timed_out=time.monotonic() >= deadline)
    if degree is not None and not (
        proof.theorem.plain and isinstance(proof.theorem.degree, int) and proof.theorem.degree <= degree
    ):
        found = f"has degree {proof.theorem.degree}" if proof.theorem.plain else "is not plain SoS"
        return SearchReport(notes=[f"Every step holds, but degree={degree} was required, and this proof {found}."])
    return SearchReport(Certificate([proof]).to_json())


def prove_lemma_file(
    lemma_file: LemmaFile,
    deadline: float = float("inf"),
    log: Callable[[str, int], object] = lambda *_: None,
    proofs: dict[LemmaFile, Proof] | None = None,
) -> Proof:
    """Prove each step of `lemma_file` and its goal.

    `log` receives the file and line of each step, and `proofs` caches the lemmas that it uses.

    Raises
    ------
    FailedStepError
        If a step is not proved before `deadline`, a value of `time.monotonic`.
    """
    proofs = {} if proofs is None else proofs
    for used in lemma_file.lemmas.values():
        if used not in proofs:
            proofs[used] = prove_lemma_file(used, deadline, log, proofs)
    return _FileProver(lemma_file, deadline, log, proofs).prove_goal()


class _FileProver:
    def __init__(
        self, file: LemmaFile, deadline: float, log: Callable[[str, int], object], proofs: dict[LemmaFile, Proof]
    ) -> None:
        self.file, self.deadline, self.log, self.proofs = file, deadline, log, proofs
        self.lemma = Lemma(file.hypotheses, timeout=None)
        self.hypotheses = file.statement.formulas
        self.facts: dict[str, Sequence[Formula | Theorem]] = dict(file.labels)
        self.theorems: list[Theorem] = []  # the steps so far that depend on no `suppose`

    def prove_goal(self) -> Proof:
        file, goal = self.file, self.file.goal
        assert goal is not None
        for step in file.steps:
            is_assumed = step.keyword == "suppose"
            theorem = rules.assume(strip_quantifiers(step.formula)) if is_assumed else self._prove_step(step)
            self.facts[step.label] = [theorem]
            if all(h in self.lemma.hypotheses or h in self.hypotheses for h in theorem.hypotheses):
                self.theorems.append(theorem)
        theorem = self._prove_step(goal)
        with self._locate_failure(goal, goal.links[0]):
            proof = self.lemma.qed(goal.formula, theorem)
        return attach_notes(proof, self.lemma.identity, file.formula_labels, file.definitions)

    def _prove_step(self, step: FileStep) -> Theorem:
        links = []
        for link in step.links:
            self.log(step.source.label, step.source.get_line_number(link.position))
            with self._locate_failure(step, link), hide_steps():
                links.append(rules.restate(self._prove_link(link), strip_quantifiers(link.formula)))
        if len(links) == 1:
            theorem = record_step(self.lemma.identity, links[0], step.formula)
        else:
            theorem = join_links(self.lemma, links, strip_quantifiers(step.formula).mirror(step.formula.is_mirrored))
        set_label(theorem, step.label if step.keyword == "have" else "")
        return theorem

    @contextmanager
    def _locate_failure(self, step: FileStep, link: Link) -> Iterator[None]:
        self.lemma.timeout = max(self.deadline - time.monotonic(), 1e-3)
        try:
            yield
        except (ProofError, InputError) as error:
            line = step.source.get_line_number(link.position)
            text = step.source.text.split("\n")[line - step.source.line].strip()
            failure = FailedStepError(f"{step.source.label}, line {line}: {text:.200}\n{error}")
            failure.line = line
            raise failure from None

    def _prove_link(self, link: Link) -> Theorem:
        lemma, goal = self.lemma, strip_quantifiers(link.formula)
        if link.reasons is None:
            return self._prove_without_reasons(goal)
        methods = {r.name: r for r in link.reasons if r.name in METHODS and r.name not in self.facts}
        cited = [reason for reason in link.reasons if reason not in methods.values()]
        # A lemma from another file comes last, since the other facts may be needed for its hypotheses.
        facts: list[Any] = []
        for reason in sorted(cited, key=lambda reason: reason.name in self.file.lemmas):
            facts += self._resolve_reason(reason, goal, facts)
        arguments = {name: self._get_method_argument(reason) for name, reason in methods.items()}

        def prove_from(known: Sequence[Any], may_divide: bool = True) -> Theorem:
            if "divide" in arguments and may_divide:
                return lemma.divide(goal, lemma.have(arguments["divide"] > 0, known), known)
            return lemma.have(goal, known)

        def prove_case(case: Theorem, opposite: Formula, may_divide: bool) -> Theorem:
            known = [fact for fact in facts if opposite not in getattr(fact, "hypotheses", ())]
            return prove_from([case, *known], may_divide)

        if "induction" in arguments:
            inductive = [fact for fact in facts if goal in getattr(fact, "hypotheses", ())]
            others = [fact for fact in facts if goal not in getattr(fact, "hypotheses", ())]
            return lemma.induction(goal, arguments["induction"], others, step=lambda known: [known, *inductive])
        if (split := arguments.get("cases")) is not None:
            return lemma.cases(
                split, lambda case: prove_case(case, split <= 0, True), lambda case: prove_case(case, split > 0, False)
            )
        return prove_from(facts)

    def _prove_without_reasons(self, goal: Formula) -> Theorem:
        """Cite nothing, then the earlier steps, then the hypotheses too. The first two get a share of the time."""
        for facts in ([], self.theorems) if self.theorems else ([],) if self.hypotheses else ():
            with suppress(StepError):
                return self.lemma.have(goal, facts, timeout=min(self.lemma.timeout / 8, 5))
        return self.lemma.have(goal, self.theorems, [h for h in self.lemma.hypotheses if isinstance(h, Formula)])

    def _get_method_argument(self, reason: Reason) -> Term:
        if len(reason.arguments) != 1 or reason.arguments[0].axes or reason.values:
            raise InputError(f"{reason.name} takes one scalar, as in {reason.name}(t)")
        return as_scalar(reason.arguments[0])

    def _resolve_reason(self, reason: Reason, goal: Formula, facts: Sequence[Any]) -> Sequence[Formula | Theorem]:
        """Return the facts that `reason` cites for `goal`. `facts` are those cited beside it."""
        lemma, parts = self.lemma, [self._resolve_reason(part, goal, facts) for part in reason.parts]
        if any(len(part) != 1 for part in parts):
            raise InputError("this operation needs a name for one relation, or a fact with its arguments")
        match reason.kind:
            case "power":
                return [lemma.power(parts[0][0], _to_power(reason.arguments[0]), *facts)]
            case "product":
                return [lemma.times(*[fact for (fact,) in parts])]
            case "expect":
                return [lemma.expect(self.file.expectations[reason.name], parts[0][0])]
        return self._resolve_name(reason, goal, facts)

    def _resolve_name(self, reason: Reason, goal: Formula, facts: Sequence[Any]) -> Sequence[Formula | Theorem]:
        name, values = reason.name, reason.values
        if name in self.facts or name in self.file.lemmas:
            if reason.arguments:
                raise InputError(f"name the symbols to replace, as in {name}(v = x - y)")
            if name in self.facts:
                return [at(fact, _bind_values(fact, values)) if values else fact for fact in self.facts[name]]
            proof = self.proofs[self.file.lemmas[name]]
            known = facts or [*self.theorems, *self.hypotheses]
            set_label(theorem := self.lemma.use(proof, _bind_values(proof.theorem, values), known), name)
            return [theorem]
        key = find_fact_name(name)
        assert key is not None  # The reader has checked the name.
        if not reason.arguments and not values:
            return list(self._match_fact(key, goal))
        if values or (instance := self._call_fact(key, reason.arguments)) is None:
            raise InputError(f"write {_USAGES[key]}")
        return [instance]

    def _call_fact(self, name: str, arguments: Sequence[Tensor]) -> Theorem | None:
        """Apply the library fact `name`, or return None if `arguments` do not fit it."""
        function, expectations = getattr(inequalities, name), list(self.file.expectations.values())
        match name, arguments, expectations:
            case "am_gm", [x, y], _:
                return function(as_scalar(x), as_scalar(y))
            case "cauchy_schwarz", [x, y], _ if x.axes == y.axes:
                return function(x, y)
            case "holder", [weight, value, exponent], _ if index := _find_index(weight, value):
                return function(self.lemma, index, weight, value, _to_power(exponent))
            case "term_le_sum", [value], _ if not value.axes and (index := _find_index(value)):
                return function(self.lemma, index, value)
            case "pseudo_cauchy_schwarz", [f, g], [expectation]:
                return function(self.lemma, expectation, as_scalar(f), as_scalar(g))
            case "pseudo_holder", [f, exponent], [expectation]:
                return function(self.lemma, expectation, as_scalar(f), _to_power(exponent))
            case "triangle" | "jensen", [_, _, *_], _:
                terms, middle = [as_scalar(argument) for argument in arguments], len(arguments) // 2
                weights = [term.expanded.value for term in terms[middle + 1 :]]
                if len(terms) % 2 and len(weights) > 1 and all(weight and 0 < weight < 1 for weight in weights):
                    return function(terms=terms[:middle], exponent=_to_power(terms[middle]), weights=weights)
                return function(terms[:-1], _to_power(terms[-1])) if name == "triangle" else None
        return None

    def _match_fact(self, name: str, goal: Formula) -> Iterator[Theorem]:
        """Yield the instances of the fact `name` for the powers in the smaller side of `goal`.

        `Lemma.have` matches the other facts itself.
        """
        signs = SignProver(self.hypotheses)
        for term in iterate_subterms([goal.right]):
            if term.op not in ("power", "symbolic_power"):
                continue
            base, exponent = term.args[0], term.data if term.op == "power" else term.args[1]
            with suppress(InputError):  # An odd exponent
                if name == "triangle" and base.op == "add":
                    yield inequalities.triangle(base.args, exponent)
                elif name == "cauchy_schwarz" and base.op == "sum" and base.args[0].op == "mul" and base.args[0].args:
                    first, *others = base.args[0].args
                    yield inequalities.cauchy_schwarz(
                        *[build_family([base.data], x) for x in (first, _multiply(others))]
                    )
                elif name == "holder" and base.op == "sum" and base.args[0].op == "mul":
                    factors = base.args[0].args
                    weights = [factor for factor in factors if signs.derive_sign(factor) is not None]
                    rest = [factor for factor in factors if not any(factor is weight for weight in weights)]
                    yield inequalities.holder(self.lemma, base.data, _multiply(weights), _multiply(rest), exponent)


def _multiply(factors: Sequence[Term]) -> Term:
    return factors[0] if len(factors) == 1 else Term("mul", factors)


def _to_power(exponent: Tensor | Term) -> Power:
    return normalize_power(as_scalar(exponent))


def _find_index(*arrays: Tensor) -> Index | None:
    """Return the index to sum `arrays` over: a fresh one for vectors, or else the only free one."""
    used_names = {name for array in arrays for name in array.used_names}
    if axes := {array.axes for array in arrays if array.axes}:
        return create_fresh_indices(map(str, axes.pop()), used_names)[0] if len(axes) == 1 == len(min(axes)) else None
    free_indices = {index for array in arrays for index in array.entry().indices}
    return free_indices.pop() if len(free_indices) == 1 else None


def _bind_values(fact: Formula | Theorem, values: dict[str, Tensor | str]) -> dict[Any, Any]:
    """Key `values` by the symbols and indices of `fact` that can be replaced."""
    table = NameTable[Symbol | Index]()
    replaceable = [*fact.indices, *(collect_free_symbols(fact) if isinstance(fact, Theorem) else fact.symbols)]
    for item in replaceable:
        table.set_value(item.name, item)
    indices, bound = {index.name: index for index in fact.indices}, dict[Any, Any]()
    for name, value in values.items():
        key = indices.get(name) if isinstance(value, str) else table.find_value(name)
        if key is None or isinstance(key, Index) != isinstance(value, str):
            names = ", ".join(sorted({item.name for item in replaceable})) or "nothing"
            raise InputError(f"cannot replace {name} by this value: the fact holds for all {names}")
        if isinstance(key, Index):
            bound[key] = Index(str(value), key.set)
        else:
            bound[key if key.sets else key[()]] = value if key.sets else as_scalar(value)
    return bound
