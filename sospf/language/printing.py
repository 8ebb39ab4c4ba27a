"""Print kernel objects. A statement is printed with every hypothesis and a declaration of each name."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from math import prod

from flint import fmpq

from sospf.kernel import Exponent, Index, Polynomial, Theorem, format_entry_name, register_formatter
from sospf.kernel.certificate import Certificate
from sospf.kernel.claims import (
    AlgebraicCounterexample,
    Claim,
    Counterexample,
    Instance,
    NoProof,
    ProgramDual,
    Proof,
    Statement,
    Unbounded,
    describe_zero,
)
from sospf.kernel.degrees import compute_max_degree
from sospf.kernel.terms import Expectation, Formula, Hypothesis, Symbol, Term, as_term, iterate_subterms

from .ambiguity import has_ambiguous_scalars
from .claim_facts import collect_index_sets, compute_claim_degree, extract_witness
from .notation import TEXT, Notation
from .outline import check_notes
from .spellings import normalize_spelling
from .term_printer import Printer, compute_natural_sort_key, degree_to_term, is_zero, normal_form_to_term
from .types import NumberLike

type Row = tuple[str, str]
type Tabular = Expectation | Statement | Theorem | Claim
type Showable = NumberLike | Symbol | Polynomial | Term | Formula | Tabular | Certificate

# ASCII, the Greek letters that look like no Latin one, hats, tildes and bars.
_PLAIN_NAME = re.compile("[A-Za-z0-9_α-ξπ-ωϵϑϕΓΔΘΛΞΠΣΦΨΩ\u0302-\u0304]+")


def show(thing: Showable, notation: Notation = TEXT, limit: int | None = None) -> str:
    """Format a kernel object as mathematics.

    Parameters
    ----------
    thing : Showable
        A number, polynomial, term, formula, expectation, statement, theorem, claim or certificate.
    notation : Notation
        The output syntax. The default is plain text.
    limit : int, optional
        Longer sums and lists are truncated to this many items, with a count of those omitted.

    Returns
    -------
    str
        The formatted text.

    Raises
    ------
    InputError
        If `limit` is None and an expression is too long or too deep to print.
    """
    printer = Printer(notation, limit)
    match thing:
        case Formula():
            return printer.format_formula(thing)
        case Polynomial():
            return printer.format_term(normal_form_to_term(thing))
        case Certificate():
            return "\n\n".join(show(claim, notation, limit) for claim in thing.claims)
        case (
            Statement()
            | Expectation()
            | Theorem()
            | Proof()
            | Counterexample()
            | AlgebraicCounterexample()
            | NoProof()
            | ProgramDual()
            | Unbounded()
            | Instance()
        ):
            rows = build_rows(thing, printer)
            return notation.format_rows([(notation.format_text(label), body) for label, body in rows])
    return printer.format_term(as_term(thing))


def build_rows(value: Tabular, printer: Printer) -> list[Row]:
    """Return the (label, body) rows of `thing`. Labels are raw text, and bodies are formatted."""
    format_text = printer.notation.format_text
    match value:
        case Expectation():
            return [*_build_spelling_rows([value], printer), *_build_hypothesis_rows([value], printer)]
        case Statement():
            return _build_statement_rows(value.hypotheses, value.goal, "then" if value.hypotheses else "", printer)
        case Theorem():
            rows = _build_statement_rows(value.hypotheses, value.conclusion, "proved", printer, value.indices)
            return [*rows, ("by", format_text(describe_proof_system(value)))]
        case Proof():
            _apply_notes(value, printer)
            rows = _build_statement_rows(value.statement.hypotheses, value.statement.goal, "proved", printer)
            return [*rows, ("by", format_text(describe_proof_system(value)))]
        case Counterexample():
            return _build_counterexample_rows(value, printer)
        case AlgebraicCounterexample():
            return _build_algebraic_rows(value, printer)
        case Instance():
            return _build_instance_rows(value, printer)
        case ProgramDual():
            return _build_dual_rows(value, printer)
        case NoProof():
            rows = _build_statement_rows(value.statement.hypotheses, value.statement.goal, "NOT PROVED", printer)
            reason = f"no plain SoS proof of degree {value.degree} exists; the statement itself may be true or false"
            return [*rows, ("as", format_text(reason))]
    return _build_unbounded_rows(value, printer)


def create_proof_printer(proof: Proof, notation: Notation, limit: int | None = None) -> Printer:
    """Return a printer that gives the formulas of `proof` their labels and their written directions."""
    _apply_notes(proof, printer := Printer(notation, limit))
    return printer


def _apply_notes(proof: Proof, printer: Printer) -> None:
    check_notes(proof)
    notes = [note for note in proof.notes if note.role == "statement"]
    printer.labels = {note.formulas[0]: note.name for note in notes if note.name}
    printer.directions = {note.formulas[0]: note.mirrored for note in notes}


def describe_proof_system(proof: Proof | Theorem) -> str:
    """Describe the proof system and the degree of `proof`."""
    theorem, degree = (
        (proof.theorem, compute_claim_degree(proof)) if isinstance(proof, Proof) else (proof, proof.degree)
    )
    degrees = [step.premises[0].degree for step in theorem.steps() if step.rule == "expect"]
    if degrees and theorem.parametric and theorem.plain:
        return f"pseudo-expectations of plain SoS proofs of degree at most {compute_max_degree(degrees)}"
    if theorem.plain:
        return f"a plain SoS proof of degree {degree}"
    used = {step.rule for step in theorem.steps() if not step.plain}
    extensions = dict.fromkeys(name for rule, name in _EXTENDED_RULE_NAMES.items() if rule in used)
    suffix = f", with {' and '.join(extensions)}" if extensions else ""
    return f"a proof of degree {degree} beyond plain SoS{suffix}"


_EXTENDED_RULE_NAMES = {
    "divide": "a multiplier",
    "cancel": "a multiplier",
    "density": "a multiplier",
    "reciprocal": "division",
    "root_power": "roots",
    "root_sign": "roots",
    "branch": "a case split",
    "cases": "a case split",
    "absurd": "a contradiction",
    "antisymmetry": "two opposite inequalities",
}


def format_assignment(values: Mapping[str, fmpq | int], printer: Printer) -> str:
    """Format `values` in the natural order of their names, as in x = 1, y = -2/3."""
    names = sorted(values, key=compute_natural_sort_key)
    return _format_equations([(printer.format_name(x), printer.format_number(fmpq(values[x]))) for x in names], printer)


def _format_equations(pairs: Iterable[tuple[str, str]], printer: Printer) -> str:
    return _format_items([printer.notation.format_infix(left, "=", right) for left, right in pairs], printer)


def _format_items(items: Sequence[str], printer: Printer) -> str:
    n, (shown, omitted_count) = printer.notation, printer.truncate_items(items)
    return n.format_list([*shown, n.format_text(f"... {omitted_count:,} more")] if omitted_count else shown)


def _build_statement_rows(
    hypotheses: Sequence[Hypothesis], goal: Formula, label: str, printer: Printer, indices: Iterable[Index] = ()
) -> list[Row]:
    """Return the rows of a statement. `indices` are declared even if unused, as they make their sets nonempty."""
    printer.scalars = {symbol.name for symbol in _collect_symbols([*hypotheses, goal]) if not symbol.sets}
    preamble = [
        *_build_spelling_rows([*hypotheses, goal], printer),
        *_build_scope_rows([*hypotheses, goal], printer),
        *_build_declaration_rows(hypotheses, goal, indices, printer),
        *_build_hypothesis_rows(hypotheses, printer),
    ]
    return [*preamble, (label or "then" * bool(preamble), printer.format_formula(goal))]


def _collect_formulas(parts: Iterable[Hypothesis]) -> list[Formula]:
    return [formula for part in parts for formula in (part.system if isinstance(part, Expectation) else [part])]


def _collect_symbols(parts: Sequence[Hypothesis]) -> set[Symbol]:
    """Return the free symbols of `parts`, and those that a 'for all' or a pseudo-expectation binds."""
    symbols = {symbol for formula in _collect_formulas(parts) for symbol in (*formula.symbols, *formula.free_symbols)}
    terms = iterate_subterms(formula.difference for formula in _collect_formulas(parts))
    declared = {term.data for term in terms if term.op == "expect"} | {p for p in parts if isinstance(p, Expectation)}
    return symbols.union(*[(*expectation.indeterminates, *expectation.free_symbols) for expectation in declared])


def find_ambiguous_names(parts: Sequence[Hypothesis]) -> list[str]:
    """Return the names in `parts` that could be misread as other names or as operators."""
    formulas, symbols = _collect_formulas(parts), _collect_symbols(parts)
    operators = {part.name for part in parts if isinstance(part, Expectation)}
    names = {*operators, *collect_index_sets(formulas), *(name for s in symbols for name in (s.stem, *s.sets))}
    names.update(index.name for formula in formulas for index in (*formula.indices, *formula.free_indices))
    names.update(term.data.name for term in iterate_subterms(f.difference for f in formulas) if term.op == "sum")
    counts = Counter(map(normalize_spelling, [*names, *map(TEXT.format_expectation_name, operators)]))
    return sorted(
        name
        for name in names
        if not name.isascii() and (not _PLAIN_NAME.fullmatch(name) or counts[normalize_spelling(name)] > 1)
    )


def _build_spelling_rows(parts: Sequence[Hypothesis], printer: Printer) -> list[Row]:
    n, names = printer.notation, find_ambiguous_names(parts)
    return [
        ("name", n.join_parts([printer.format_name(name), n.format_text(f" is one name, spelled {name!a}")]))
        for name in names
    ]


def _prepend_spelling_rows(rows: Sequence[Row], parts: Sequence[Hypothesis], printer: Printer) -> list[Row]:
    """Return `rows`, after the spelling rows of `parts` that they do not have yet."""
    existing = set(rows)
    return [*(row for row in _build_spelling_rows(parts, printer) if row not in existing), *rows]


def _build_scope_rows(parts: Sequence[Hypothesis], printer: Printer) -> list[Row]:
    """Return a row for each indeterminate of a pseudo-expectation that is also a variable outside it."""
    n = printer.notation
    outside = {s for part in parts if isinstance(part, Formula) for s in (*part.symbols, *part.free_symbols)}
    texts = [
        n.format_template(t"{x} under {n.format_expectation_name(part.name)} is bound, and differs from {x} outside it")
        for part in parts
        if isinstance(part, Expectation)
        for x in sorted(printer.format_name(symbol.name) for symbol in outside.intersection(part.indeterminates))
    ]
    return [("name", text) for text in texts]


def _build_declaration_rows(
    hypotheses: Sequence[Hypothesis], goal: Formula, assumed_indices: Iterable[Index], printer: Printer
) -> list[Row]:
    """Return the rows that declare sets, indices and symbols, or none if all are real scalar variables."""
    symbols = goal.free_symbols.union(*[hypothesis.free_symbols for hypothesis in hypotheses])
    indices = goal.free_indices.union(assumed_indices, *[hypothesis.free_indices for hypothesis in hypotheses])
    all_symbols = _collect_symbols([*hypotheses, goal])
    axes = {*(index.set for index in indices), *(name for symbol in all_symbols for name in symbol.sets)}
    sets = sorted(axes.union(collect_index_sets(_collect_formulas([*hypotheses, goal]))))
    # A declaration tells the reader, and the parser, that xy beside x and y is one name.
    if not (sets or any(s.parameter for s in symbols) or has_ambiguous_scalars({s.name for s in all_symbols})):
        return []
    exponents = sorted((symbol for symbol in symbols if isinstance(symbol, Exponent)), key=lambda symbol: symbol.name)
    symbols = symbols.difference(exponents)
    groups = {
        "finite sets": [printer.format_name(name) for name in sets],
        "exponents": [printer.format_formula(as_term(exponent) >= exponent.minimum) for exponent in exponents],
        "indices": [printer.format_range(index) for index in sorted(indices)],
        "parameters": _format_declarations((symbol for symbol in symbols if symbol.parameter), printer),
        "variables": _format_declarations((symbol for symbol in symbols if not symbol.parameter), printer),
    }
    return [(label, _format_items(items, printer)) for label, items in groups.items() if items]


def _format_declarations(symbols: Iterable[Symbol], printer: Printer) -> list[str]:
    return [printer.format_declaration(s) for s in sorted(symbols, key=lambda s: compute_natural_sort_key(s.name))]


def _build_hypothesis_rows(hypotheses: Sequence[Hypothesis], printer: Printer) -> list[Row]:
    n, rows = printer.notation, list[Row]()
    shown = hypotheses[: printer.limit]
    for hypothesis in shown:
        if isinstance(hypothesis, Formula):
            text, label = printer.format_formula(hypothesis), printer.labels and printer.labels.get(hypothesis)
            rows.append(("given", n.format_labelled(label, text) if label else text))
            continue
        degree = printer.format_term(degree_to_term(hypothesis.degree))
        kind = n.format_template(t" is a pseudo-expectation of degree {degree} in ")
        declarations = _format_items(_format_declarations(hypothesis.indeterminates, printer), printer)
        name = n.format_expectation_name(hypothesis.name)
        rows.append(("given", n.join_parts([name, kind, declarations])))
        for _, body in _build_hypothesis_rows(hypothesis.system, printer):
            rows.append(("", n.format_template(t"{name} satisfies {body}")))
    if len(shown) < len(hypotheses):
        rows.append(("given", n.format_text(f"... {len(hypotheses) - len(shown):,} more hypotheses")))
    return rows


def _build_counterexample_rows(claim: Counterexample, printer: Printer) -> list[Row]:
    n, statement, goal = printer.notation, claim.statement, claim.statement.goal
    rows = _build_statement_rows(statement.hypotheses, goal, "FALSE", printer)
    if statement.hypotheses and goal.relation == ">" and is_zero(goal.left) and is_zero(goal.right):
        rows[-1] = ("example", n.format_text("these hypotheses can all hold"))
    values, sizes, positions = extract_witness(claim)
    if sizes:
        rows.append(("sizes", format_assignment(sizes, printer)))
    if positions:
        pairs = [(printer.format_index(i), printer.format_number(fmpq(positions[i]))) for i in sorted(positions)]
        rows.append(("indices", _format_equations(pairs, printer)))
    arrays = _format_arrays(statement, values, sizes, printer)
    if scalars := {name: value for name, value in values.items() if name.partition("[")[0] not in arrays}:
        rows.append(("at", format_assignment(scalars, printer)))
    rows += [("at", n.format_infix(printer.format_name(name), "=", text)) for name, text in arrays.items()]
    if any(isinstance(hypothesis, Expectation) for hypothesis in statement.hypotheses):
        rows.append(("with", n.format_text("every pseudo-expectation the value at this point")))
    return rows


def _format_arrays(
    statement: Statement, values: Mapping[str, fmpq], sizes: Mapping[str, int], printer: Printer
) -> dict[str, str]:
    """Format each family of `statement` that has all of its entries in `values`, as a vector or as matrices."""
    n, arrays, stems = printer.notation, {}, Counter(name.partition("[")[0] for name in values)

    def format_slice(symbol: Symbol, position: tuple[int, ...]) -> str:
        axes = [range(sizes[name]) for name in symbol.sets[len(position) :]]
        if not axes:
            return printer.format_number(values[format_entry_name(symbol, position)])
        if len(axes) == 2:
            return n.format_matrix([[format_slice(symbol, (*position, r, c)) for c in axes[1]] for r in axes[0]])
        return n.format_vector([format_slice(symbol, (*position, row)) for row in axes[0]])

    for symbol in statement.symbols:
        size = prod(sizes.get(name, 0) for name in symbol.sets)
        if symbol.sets and 0 < size <= 2 * stems[symbol.name] and (printer.limit is None or size <= 4 * printer.limit):
            with suppress(KeyError):  # An entry that the statement does not use may have no value.
                arrays[symbol.name] = format_slice(symbol, ())
    return arrays


def _build_algebraic_rows(claim: AlgebraicCounterexample, printer: Printer) -> list[Row]:
    n, values = printer.notation, claim.values
    rows = _build_statement_rows(claim.statement.hypotheses, claim.statement.goal, "FALSE", printer)
    names = sorted(values, key=compute_natural_sort_key)
    if pairs := [(printer.format_name(name), printer.format_term(as_term(values[name]))) for name in names]:
        rows.append(("at", _format_equations(pairs, printer)))
    if any(value.value is None for value in values.values()):
        conditions = describe_zero(claim.equation, claim.lower, claim.upper)
        rows.append(("where", n.format_list([printer.format_formula(condition) for condition in conditions])))
        return _prepend_spelling_rows(rows, [*claim.statement.hypotheses, claim.statement.goal, *conditions], printer)
    return rows


def _build_instance_rows(claim: Instance, printer: Printer) -> list[Row]:
    """Return the sizes and values, the hypotheses that hold there, and the implication that remains."""
    n, goal = printer.notation, claim.statement.goal
    parts = [*claim.statement.hypotheses, goal]
    printer.scalars = {symbol.name for symbol in _collect_symbols(parts) if not symbol.sets}
    rows = [*_build_spelling_rows(parts, printer), *_build_scope_rows(parts, printer)]
    rows += _build_declaration_rows(claim.assumed, goal, (), printer)
    sets = collect_index_sets(_collect_formulas(parts))
    if sizes := {name: size for name, size in claim.sizes.items() if name in sets}:
        rows.append(("sizes", format_assignment(sizes, printer)))
    if scalars := {s.name: fmpq(a.numerators[0], a.denominator) for s, a in claim.values.items() if not s.sets}:
        rows.append(("at", format_assignment(scalars, printer)))
    if arrays := _format_declarations((symbol for symbol in claim.values if symbol.sets), printer):
        rows.append(("at", n.format_template(t"the values in the certificate of {_format_items(arrays, printer)}")))
    rows += [("checked", body) for _, body in _build_hypothesis_rows(claim.checked, printer)]
    if not claim.assumed and goal.relation == "=" and is_zero(goal.left) and is_zero(goal.right):
        return rows
    return [*rows, *_build_hypothesis_rows(claim.assumed, printer), ("proved", printer.format_formula(goal))]


def _build_dual_rows(claim: ProgramDual, printer: Printer) -> list[Row]:
    format_text = printer.notation.format_text
    rows = [("unknowns", _format_items([printer.format_name(name) for name in claim.unknowns], printer))]
    for statement, degree in zip(claim.requirements, claim.degrees, strict=True):
        rows.append(("if", format_text(f"this has a plain SoS proof of degree {degree}")))
        rows += _build_statement_rows(statement.hypotheses, statement.goal, "require", printer)
    rows.append(("then", printer.format_formula(claim.conclusion)))
    parts = [part for statement in claim.requirements for part in (*statement.hypotheses, statement.goal)]
    unknowns = [as_term(Symbol(name)) >= 0 for name in claim.unknowns]
    return _prepend_spelling_rows(rows, [*parts, *unknowns, claim.conclusion], printer)


def _build_unbounded_rows(claim: Unbounded, printer: Printer) -> list[Row]:
    n, name = printer.notation, "s"
    formulas = [*claim.hypotheses, claim.objective >= 0]
    variables = {symbol.name for symbol in _collect_symbols(formulas)}
    while name in variables:
        name += "_"
    s = as_term(Symbol(name))

    def format_series(coefficients: Mapping[int, fmpq]) -> str:
        powers = sorted(coefficients.items(), reverse=True)
        terms = [as_term(s.expanded**k * c) if k >= 0 else c / as_term(s.expanded**-k) for k, c in powers]
        return printer.format_term(Term("add", terms))

    names = sorted(variables.intersection(claim.curve), key=compute_natural_sort_key)
    curve = _format_equations([(printer.format_name(x), format_series(claim.curve[x])) for x in names], printer)
    along = n.format_template(t"{curve} for large {printer.format_name(name)}")
    return [
        *_build_spelling_rows(formulas, printer),
        *_build_hypothesis_rows(claim.hypotheses, printer),
        ("unbounded below", printer.format_term(claim.objective)),
        ("along", along),
    ]


register_formatter(partial(show, limit=40))
