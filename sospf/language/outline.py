"""Check the notes of a proof against its steps. docs/certificates.md lists the checks."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sospf.kernel import Formula, Note, Proof, ProofError, Term

from .fact_forms import has_fact_form
from .spellings import normalize_spelling

# The number of steps, formulas and terms that a note of each role holds. A chain has any number of steps above 1.
_ARITIES = {
    "statement": (0, 1, 0),
    "step": (1, 0, 0),
    "chain": (2, 0, 0),
    "fact": (1, 0, 0),
    "lemma": (1, 0, 0),
    "definition": (0, 0, 1),
}
_NAME = re.compile(r"(?:[\w\u0300-\u036f]{1,200}'{0,3})?")


def check_notes(proof: Proof) -> None:
    """Raise ProofError if a note of `proof` does not describe its statement or its steps."""
    if not proof.notes:
        return
    statement, steps = proof.statement, set(proof.theorem.steps())
    formulas = {*statement.formulas, statement.goal}
    symbols = {*statement.symbols}.union(*[step.conclusion.free_symbols for note in proof.notes for step in note.steps])
    used_names, label_roles = {normalize_spelling(symbol.stem) for symbol in symbols}, dict[str, str]()
    for number, note in enumerate(proof.notes):
        step_count = min(len(note.steps), 2) if note.role == "chain" else len(note.steps)
        if (step_count, len(note.formulas), len(note.terms)) != _ARITIES.get(note.role) or not _NAME.fullmatch(
            note.name
        ):
            problem = "its role, name or content is not one of the format"
        elif not steps.issuperset(note.steps) or not formulas.issuperset(note.formulas):
            problem = "it describes a step or a formula that the proof does not have"
        elif note.role == "fact" and not has_fact_form(note.name, note.steps[0].conclusion):
            problem = f"its step is no instance of {note.name}"
        elif note.role == "chain" and not _is_connected(note):
            problem = "the links of its chain do not connect"
        elif note.role == "definition" and (
            not note.name.isidentifier() or normalize_spelling(note.name) in used_names
        ):
            problem = "its name is taken, or is no identifier"
        elif note.role in ("step", "chain", "statement") and note.name in label_roles.keys() - {""}:
            # One label may name several hypotheses, as in `given signs: a, b > 0`.
            problem = "" if note.role == label_roles[note.name] == "statement" else "its label is taken"
        else:
            problem = ""
        if problem:
            raise ProofError(f"note {number}: {problem}")
        if note.role == "definition":
            used_names.add(normalize_spelling(note.name))
        elif note.role in ("step", "chain", "statement"):
            label_roles[note.name] = note.role


def annotate_statement(proof: Proof, labels: Mapping[Formula, str]) -> Proof:
    """Return `proof` with notes that give the `labels` and written directions of its statement, if it needs any."""
    formulas = dict.fromkeys([*proof.statement.formulas, proof.statement.goal])
    if not (proof.notes or labels or any(formula.is_mirrored and formula.left.symbols for formula in formulas)):
        return proof
    earlier = {n.formulas[0]: n.name for n in proof.notes if n.role == "statement" and n.name not in labels.values()}
    notes = [Note("statement", labels.get(f, earlier.get(f, "")), f.is_mirrored, formulas=(f,)) for f in formulas]
    return replace(proof, notes=(*notes, *(note for note in proof.notes if note.role != "statement")))


def orient_formula(formula: Formula, is_mirrored: bool) -> tuple[Term, str, Term]:
    """Return the sides and the relation of `formula` in the order in which they were written."""
    if is_mirrored and formula.relation != "=":
        return formula.right, formula.relation.replace(">", "<"), formula.left
    return formula.left, formula.relation, formula.right


def _is_connected(chain: Note) -> bool:
    (start, relation, end), *links = (orient_formula(step.conclusion, chain.mirrored) for step in chain.steps)
    starts: Sequence[Term] = [*(left for left, _, _ in links), end]
    ends: Sequence[Term] = [start, *(right for _, _, right in links)]
    signs = {sign for _, sign, _ in links}
    is_implied = signs == {"="} if relation == "=" else relation in ("<=", ">=", *signs)
    return is_implied and all(a.expanded == b.expanded for a, b in zip(starts, ends, strict=True))


def has_outline(notes: Sequence[Note]) -> bool:
    """Return whether `notes` say more about a proof than its statement does."""
    roles = [note.role for note in notes]
    return roles.count("step") > 1 or not {"chain", "fact", "lemma"}.isdisjoint(roles)
