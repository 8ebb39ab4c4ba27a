"""Record which theorems are the author's steps, and turn the records into the notes of a finished proof."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import wraps
from itertools import count
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from sospf.kernel import Formula, Hypothesis, Note, Proof, Term, Theorem, iterate_subterms, rules
from sospf.language.fact_forms import has_fact_form
from sospf.language.outline import annotate_statement, has_outline
from sospf.language.spellings import normalize_spelling


class _Record(NamedTuple):
    """A note without its theorem. `owner` identifies the lemma of a step, and is None for a library fact."""

    owner: object
    role: str
    name: str = ""
    mirrored: bool = False
    links: tuple[Theorem, ...] = ()


_records = WeakKeyDictionary[Theorem, _Record]()
_is_inside_tactic = ContextVar("is_inside_tactic", default=False)


@contextmanager
def hide_steps() -> Iterator[None]:
    """Record no step in this block or decorated function: a tactic takes them, and the author does not."""
    token = _is_inside_tactic.set(True)
    try:
        yield
    finally:
        _is_inside_tactic.reset(token)


def record_step(owner: object, theorem: Theorem, goal: Formula, links: Sequence[Theorem] = ()) -> Theorem:
    """Return `theorem`, which proves `goal`, as a step of the lemma `owner`. With `links` it is a chain."""
    if _is_inside_tactic.get():
        return theorem
    body = Formula(goal.left, goal.relation, goal.right) if goal.quantified else goal
    if theorem in _records or theorem.conclusion.left is not body.left or theorem.conclusion.right is not body.right:
        theorem = rules.restate(theorem, body)
    _records[theorem] = _Record(owner, "chain" if links else "step", "", goal.is_mirrored, tuple(links))
    return theorem


def record_lemma(owner: object, theorem: Theorem, name: str = "") -> Theorem:
    """Return `theorem` as an instance of another lemma, called `name`, that the lemma `owner` uses."""
    theorem = rules.restate(theorem, theorem.conclusion)
    _records[theorem] = _Record(owner, "lemma", name)
    return theorem


def record_fact(theorem: Theorem, *names: str) -> Theorem:
    """Return `theorem` as an instance of the first of the library facts `names` whose form it has."""
    if name := next((name for name in names if has_fact_form(name, theorem.conclusion)), None):
        _records[theorem] = _Record(None, "fact", name)
    return theorem


def cite_by_name[**Arguments](function: Callable[Arguments, Theorem]) -> Callable[Arguments, Theorem]:
    """Decorate a library `function`, so that an outline gives its name and not its proof."""

    @wraps(function)
    def derive_fact(*arguments: Arguments.args, **options: Arguments.kwargs) -> Theorem:
        with hide_steps():
            return record_fact(function(*arguments, **options), function.__name__)

    return derive_fact


def set_label(theorem: Theorem, label: str) -> None:
    """Give the recorded step or lemma `theorem` the name `label`."""
    _records[theorem] = _records[theorem]._replace(name=label)


def attach_notes(
    proof: Proof,
    owner: object = None,
    labels: Mapping[Formula, str] | None = None,
    definitions: Mapping[str, Term] | None = None,
) -> Proof:
    """Return `proof` with notes on the steps of `owner`, the `labels`, and the `definitions` that it uses."""
    notes = _collect_step_notes(proof.theorem, owner)
    notes = notes if has_outline(notes) else []
    labels = dict(labels or {})
    if notes:
        used_labels = {*labels.values(), *(note.name for note in notes)}
        fresh_labels = (label for number in count(1) if (label := f"H{number}") not in used_labels)
        assumed = {step.arguments[0] for step in proof.theorem.steps() if step.rule == "assume"}
        for formula in proof.statement.formulas:
            if formula in assumed and formula not in labels and not _is_sign(formula):
                labels[formula] = next(fresh_labels)
    return annotate_statement(
        replace(proof, notes=(*_list_definition_notes(proof, notes, definitions or {}), *notes)), labels
    )


def _collect_step_notes(theorem: Theorem, owner: object) -> list[Note]:
    """Return a note for each recorded step of `theorem`, in the order of the proof."""
    records = {step: _records[step] for step in theorem.steps() if step in _records}
    records = {step: record for step, record in records.items() if record.owner in (None, owner)}
    links = {link for record in records.values() for link in record.links}
    # Dictionaries keep the order of insertion, which is the author's.
    positions: dict[Any, int] = {step: position for position, step in enumerate(_records.keys())}
    notes, shown = [], set[tuple[Formula, frozenset[Hypothesis]]]()
    for step, record in sorted(records.items(), key=lambda item: positions[item[0]]):
        if record.role in ("step", "chain"):
            key = step.conclusion, frozenset(step.hypotheses)
            if step in links or (key in shown and not record.name):  # `qed` repeats the last step.
                continue
            shown.add(key)
        notes.append(Note(record.role, record.name, record.mirrored, (step, *record.links)))
    return notes


def _list_definition_notes(proof: Proof, notes: Sequence[Note], definitions: Mapping[str, Term]) -> list[Note]:
    conclusions = [step.conclusion for note in notes for step in note.steps]
    terms = set(iterate_subterms(side for formula in conclusions for side in (formula.left, formula.right)))
    symbols = {*proof.statement.symbols}.union(*[formula.free_symbols for formula in conclusions])
    used_names = {normalize_spelling(symbol.stem) for symbol in symbols}
    usable = {normalize_spelling(name): name for name, term in definitions.items() if term in terms}
    names = [name for key, name in usable.items() if key not in used_names and name.isidentifier()]
    return [Note("definition", name, terms=(definitions[name],)) for name in names]


def _is_sign(formula: Formula) -> bool:
    """Whether `formula` only gives the sign of one symbol, which an outline need not cite."""
    return formula.relation != "=" and formula.difference.op == "symbol"
