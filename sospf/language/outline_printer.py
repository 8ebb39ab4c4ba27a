"""Print a proof as its author wrote it. Each reason is read off the kernel's steps, so it is one that was used."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from sospf.kernel import Formula, Note, Proof, Substitution, Symbol, Term, Theorem

from .fact_forms import FACTS
from .notation import TEXT, Notation, OutlineEntry, OutlineLink
from .outline import has_outline, orient_formula
from .printing import create_proof_printer
from .proof_printer import format_proof
from .tensors import create_fresh_indices
from .term_printer import Printer

# Rules that the reader must be told of, beside the facts that a step cites.
_METHODS = {
    "induction": "induction",
    "cases": "cases",
    "divide": "division by a positive term",
    "expect": "taking the pseudo-expectation",
}


class _Citation(NamedTuple):
    """A hypothesis, a noted step or the name of a rule, with the values at which it is used."""

    source: Formula | Theorem | str
    substitution: Substitution | None = None


def format_argument(
    proof: Proof, notation: Notation = TEXT, limit: int | None = None, kernel_steps: bool = False
) -> str:
    """Format the author's outline of `proof`, or the kernel's steps if it has none or `kernel_steps` is true."""
    if kernel_steps or not has_outline(proof.notes):
        return format_proof(proof.theorem, notation, limit)
    return notation.format_outline(_OutlinePrinter(proof, create_proof_printer(proof, notation, limit)).build_entries())


def _substitute_citation(citation: _Citation, step: Theorem) -> _Citation:
    """Return what `citation`, of the premise of the `substitute` step, cites after that step."""
    (premise, substitution), source = step.arguments, citation.source
    if isinstance(source, Formula) and source in premise.hypotheses:
        source = substitution.apply_to_formula(source)
    return _Citation(source, None if substitution.values else citation.substitution)


class _OutlinePrinter:
    def __init__(self, proof: Proof, printer: Printer) -> None:
        self.proof, self.printer, self.notation = proof, printer, printer.notation
        printer.scalars = {symbol.name for symbol in proof.statement.symbols if not symbol.sets}
        self.hypotheses = set(proof.statement.formulas)
        self.shown = {note.steps[0]: note for note in proof.notes if note.role in ("step", "chain")}
        self.library = {note.steps[0]: note for note in proof.notes if note.role in ("fact", "lemma")}
        self.labels = self._assign_labels()
        self.order: dict[object, int] = {
            source: rank for rank, source in enumerate([*self.library, *self.shown, *printer.labels])
        }
        # The steps whose rule the author chose. A tactic may use the same rules inside a step.
        self.outermost = {step for note in self.shown.values() for step in note.steps}
        for step in reversed(list(proof.theorem.steps())):
            if step in self.outermost and step.rule == "restate":
                self.outermost.update(step.premises)
        self.citations: dict[Theorem, dict[_Citation, None]] = {}
        for step in proof.theorem.steps():
            self.citations[step] = self._collect_citations(step)

    def _assign_labels(self) -> dict[Theorem, str]:
        used_labels = {note.name for note in self.proof.notes}
        numbers = (label for number in count(1) if (label := str(number)) not in used_labels)
        last = next(reversed(self.shown), None)
        return {step: note.name or ("" if step is last else next(numbers)) for step, note in self.shown.items()}

    def _collect_citations(self, step: Theorem) -> dict[_Citation, None]:
        """Return the nearest hypotheses, noted steps and methods among the premises of `step`."""
        if step.rule == "assume":
            return {_Citation(*step.arguments): None}
        found: dict[_Citation, None] = {}
        for premise in step.premises:
            if premise in self.shown:
                found[_Citation(premise, step.arguments[1] if step.rule == "substitute" else None)] = None
            elif step.rule == "substitute":
                found |= dict.fromkeys(_substitute_citation(c, step) for c in self.citations[premise])
            else:
                found |= self.citations[premise]
        if step in self.library:  # Its own methods and facts are not the author's.
            cited = [c for c in found if isinstance(c.source, Formula) or c.source in self.shown]
            is_lemma = self.library[step].role == "lemma"
            return dict.fromkeys([_Citation(step), *(_Citation(c.source) if is_lemma else c for c in cited)])
        is_visible = step.rule in _METHODS and (step in self.outermost or step.rule == "expect")
        return found | {_Citation(step.rule): None} if is_visible else found

    def build_entries(self) -> list[OutlineEntry]:
        n, printer, entries = self.notation, self.printer, list[OutlineEntry]()
        for note in self.proof.notes:
            if note.role == "definition":
                value = OutlineLink("=", printer.format_term(note.terms[0]), "", "")
                entries.append(OutlineEntry("", n.format_template(t"let {printer.format_name(note.name)}"), [value]))
                printer.abbreviations[note.terms[0]] = note.name
        return entries + [self._build_entry(note) for note in self.shown.values()]

    def _build_entry(self, note: Note) -> OutlineEntry:
        n, printer, theorem, links = self.notation, self.printer, note.steps[0], list[OutlineLink]()
        steps: Sequence[Theorem] = note.steps[1:] or note.steps
        with printer.declare_indices(sorted({index for step in steps for index in step.conclusion.free_indices})):
            start = printer.format_term(orient_formula(steps[0].conclusion, note.mirrored)[0])
            for step in steps:
                _, relation, end = orient_formula(step.conclusion, note.mirrored)
                cases = [h for h in step.hypotheses if isinstance(h, Formula) and h not in self.hypotheses]
                assumptions = n.format_list([printer.format_formula(case) for case in cases])
                condition = n.format_template(t"if {assumptions}") if cases else ""
                links.append(OutlineLink(relation, printer.format_term(end), self._format_reasons(step), condition))
        return OutlineEntry(self.labels[theorem], start, links)

    def _format_reasons(self, step: Theorem) -> str:
        n, reasons = self.notation, dict[str, dict[str, None]]()
        citations = sorted(self.citations[step], key=lambda citation: self.order.get(citation.source, len(self.order)))
        for source, substitution in citations:
            if isinstance(source, str):
                name = _METHODS[source]
            elif isinstance(source, Theorem) and source in self.library:
                note = self.library[source]
                name = FACTS[note.name][0] if note.role == "fact" else f"lemma {note.name}".strip()
            else:
                label = self.labels[source] if isinstance(source, Theorem) else self.printer.labels.get(source)
                name = f"({label})" if label else ""
            if name:
                reasons.setdefault(name, {})[self._format_values(substitution)] = None
        parts: list[str] = []
        for name, instances in reasons.items():
            values = [text for text in instances if text]
            phrase = n.format_phrase(f"{'' if parts else 'by '}{name}{' at ' * bool(values)}")
            parts.append(n.join_parts([phrase, n.format_phrase(" and ").join(values)]))
        return n.format_phrase(", ").join(parts)

    def _format_values(self, substitution: Substitution | None) -> str:
        """Format the symbols that `substitution` changes, as in v = x - y."""
        n, changes = self.notation, []
        for symbol, (formal, term) in substitution.values.items() if substitution else ():
            if term.expanded != symbol[formal].expanded:
                changes.append(self._format_value(symbol, formal, term))
        return n.format_list(changes)

    def _format_value(self, symbol: Symbol, formal: tuple, term: Term) -> str:
        printer = self.printer
        if formal and (array := printer.format_array(term, formal)) is not None:
            return self.notation.format_infix(printer.format_name(symbol.name), "=", array)
        fresh = create_fresh_indices(symbol.sets, [index.name for index in term.indices - set(formal)])
        entry = Substitution(indices=dict(zip(formal, fresh, strict=True))).apply_to_term(term)
        return self.notation.format_infix(printer.format_term(symbol[tuple(fresh)]), "=", printer.format_term(entry))
