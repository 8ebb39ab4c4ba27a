"""Certificates as JSON (docs/certificates.md). Reading one replays it: every theorem is derived again by the rules."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from math import gcd
from typing import Any

from flint import fmpq, fmpq_mat, fmpz, fmpz_mat

from . import rules
from .arrays import MAX_ENTRIES, MAX_ENTRY_BITS, RationalArray
from .atoms import Index
from .claims import (
    AlgebraicCounterexample,
    Claim,
    Counterexample,
    Instance,
    NoProof,
    Note,
    ProgramDual,
    Proof,
    Statement,
    Unbounded,
)
from .degrees import AffineDegree, Degree, make_degree
from .errors import InputError, LimitError, ProofError
from .formatting import Printable
from .limits import MAX_GRAM, charge_work, check_limit, compute_word_cost, limit_work
from .polynomial import Polynomial
from .psd import PsdMatrix
from .rules import Theorem
from .substitution import Substitution
from .terms import Expectation, Exponent, Formula, Symbol, Term, iterate_postorder

FORMAT = "sospf-certificate"
VERSION = 2  # the latest; a file is written in the lowest version that has all of its kinds and rules
_VERSION_1_TAGS = {
    "kind": "polynomial symbol delta add mul power sum gram inverse expect variable formula expectation substitution "
    "statement proof counterexample no-proof unbounded",
    "rule": "assume number square gram add multiply scale restate sum_over substitute expect divide reciprocal cancel "
    "density cases absurd antisymmetry",
}

# A type is a name, [type] for a list of any length, (type, ...) for a fixed one, or {key: value} for a list of pairs.
Type = Any
Fields = dict[str, Type]

_TERM_DATA: dict[str, Type] = {
    "polynomial": "polynomial",
    "symbol": ("symbol", ["index"]),
    "delta": ("index", "index"),
    "add": None,
    "mul": None,
    "power": "integer",
    "sum": "index",
    "gram": "psd",
    "inverse": None,
    "root": "integer",
    "abs": None,
    "min": None,
    "max": None,
    "indicator": "text",
    "symbolic_power": None,
    "expect": "expectation",
}
_RULES: dict[str, Fields] = {
    "assume": {"formula": "formula", "instance": "substitution"},
    "number": {"value": "number"},
    "square": {"term": "term"},
    "gram": {"basis": ["term"], "matrix": "psd"},
    "add": {"premises": ["step"]},
    "multiply": {"premises": ["step"]},
    "scale": {"equation": "step", "term": "term"},
    "restate": {"premise": "step", "formula": "formula"},
    "sum_over": {"premise": "step", "index": "index"},
    "substitute": {"premise": "step", "substitution": "substitution"},
    "expect": {"premise": "step", "expectation": "expectation"},
    "induction": {"base": "step", "step": "step", "formula": "formula", "exponent": "exponent", "value": "term"},
    "divide": {"product": "step", "positive": "step", "formula": "formula"},
    "reciprocal": {"positive": "step", "denominator": "term"},
    "cancel": {"gap": "step", "multiplier": "step", "formula": "formula", "exponent": "integer"},
    "density": {"product": "step", "multiplier": "step", "formula": "formula", "point": {"text": "number"}},
    "cases": {"first": "step", "second": "step", "term": "term"},
    "absurd": {"contradiction": "step", "formula": "formula"},
    "antisymmetry": {"first": "step", "second": "step"},
    "root_power": {"nonnegative": "step", "root": "term"},
    "root_sign": {"nonnegative": "step", "root": "term"},
    "branch": {"condition": "step", "function": "term", "holds": "flag"},
}
# Records: the fields are both attributes and arguments of the class.
_OBJECTS: dict[str, tuple[type, Fields]] = {
    "variable": (Symbol, {"name": "text", "sets": ["text"], "parameter": "flag", "symmetric": "flag"}),
    "exponent": (Exponent, {"name": "text", "minimum": "integer"}),
    "formula": (
        Formula,
        {"left": "term", "relation": "text", "right": "term", "indices": ["index"], "symbols": ["symbol"]},
    ),
    "expectation": (
        Expectation,
        {"name": "text", "degree": "degree", "indeterminates": ["symbol"], "system": ["formula"]},
    ),
    "substitution": (Substitution, {"values": {"symbol": (["index"], "term")}, "indices": {"index": "index"}}),
    "statement": (Statement, {"hypotheses": ["hypothesis"], "goal": "formula"}),
    "array": (RationalArray, {"shape": ["integer"], "denominator": "integer", "numerators": "integers"}),
}
_CLAIMS: dict[str, tuple[type, Fields]] = {
    "proof": (Proof, {"statement": "statement", "theorem": "step"}),
    "counterexample": (
        Counterexample,
        {
            "statement": "statement",
            "values": {"text": "number"},
            "sizes": {"text": "integer"},
            "positions": {"index": "integer"},
            "theorems": ["step"],
        },
    ),
    "algebraic-counterexample": (
        AlgebraicCounterexample,
        {
            "statement": "statement",
            "values": {"text": "polynomial"},
            "equation": "polynomial",
            "lower": "number",
            "upper": "number",
            "theorems": ["step"],
        },
    ),
    "no-proof": (
        NoProof,
        {"statement": "statement", "degree": "integer", "moments": {"monomial": "number"}, "witnesses": ["psd"]},
    ),
    "unbounded": (
        Unbounded,
        {"hypotheses": ["formula"], "objective": "term", "curve": {"text": {"integer": "number"}}},
    ),
    "program-dual": (
        ProgramDual,
        {
            "unknowns": ["text"],
            "requirements": ["statement"],
            "degrees": ["integer"],
            "conclusion": "formula",
            "moments": [{"monomial": "number"}],
            "witnesses": [["psd"]],
        },
    ),
    "instance": (
        Instance,
        {
            "statement": "statement",
            "theorem": "step",
            "sizes": {"text": "integer"},
            "values": {"symbol": "array"},
            "witnesses": ["step"],
        },
    ),
}
_NOTE_FIELDS: Fields = {
    "claim": "integer",
    "role": "text",
    "name": "text",
    "mirrored": "flag",
    "steps": ["step"],
    "formulas": ["formula"],
    "terms": ["term"],
}
_REFERENCES: dict[str, Any] = {
    "term": Term,
    "symbol": Symbol,
    "hypothesis": Formula | Expectation,
    **{kind: cls for kind, (cls, _) in _OBJECTS.items()},
}
_AFFINE_DEGREE = ("integer", {"exponent": "integer"})
_PRIMITIVES = {"text": str, "integer": int, "flag": bool}
_NUMBER = re.compile(r"(-?[0-9]+)(?:/(0*[1-9][0-9]*))?")
_INTEGERS = re.compile(r"(?:([0-9]++): )?(-?[0-9]++\*?(?: -?[0-9]++\*?)*+)")
_encode_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, check_circular=False).encode
_ROW = re.compile(r"(-?[0-9]++( -?[0-9]++)*+)?")


class Certificate(Printable):
    """A sequence of one or more checked `claims`."""

    def __init__(self, claims: Iterable[Claim]) -> None:
        self.claims = tuple(claims)
        if not self.claims or not all(isinstance(claim, Claim) for claim in self.claims):
            raise ProofError("a certificate holds one or more claims")

    def to_json(self) -> str:
        """Serialize the certificate in the format of docs/certificates.md."""
        writer = _Writer()
        claims = [writer.write_record(claim, _CLAIMS) for claim in self.claims]
        sections = {"objects": writer.objects, "steps": writer.steps, "claims": claims}
        if notes := [
            writer.write_line({"kind": "note"}, _NOTE_FIELDS, [number, *vars(note).values()])
            for number, claim in enumerate(self.claims)
            if isinstance(claim, Proof)
            for note in claim.notes
        ]:
            sections["notes"] = notes
        body = ",\n".join(f'"{name}":[\n' + ",\n".join(lines) + "\n]" for name, lines in sections.items())
        return f'{{"format":"{FORMAT}","version":{writer.version},\n{body}}}\n'

    @staticmethod
    def from_json(text: str) -> Certificate:
        """Parse and replay the certificate in `text`.

        Raises
        ------
        InputError
            If `text` is not a certificate, or exceeds a size limit.
        ProofError
            If an object, a step or a claim is invalid.
        """
        try:
            document = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"not JSON: {error}") from None
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise InputError(f'not a certificate: "format" is not "{FORMAT}"')
        if (version := document.get("version")) not in range(1, VERSION + 1):
            raise InputError(f"this sospf reads certificates of versions 1 to {VERSION}, not {version!r:.40}")
        with limit_work(len(text)):
            return Certificate(_Reader(document["version"]).replay_document(document))

    def __reduce__(self) -> tuple[Any, ...]:
        return Certificate.from_json, (self.to_json(),)


@lru_cache(maxsize=256)
def _get_required_version(tag: str, name: str) -> int:
    """Return the lowest format version that has the kind or rule `name`. `tag` is "kind" or "rule"."""
    return 1 if name in _VERSION_1_TAGS[tag].split() else 2


class _Writer:
    """Writes each object and step once, after all that it refers to."""

    def __init__(self) -> None:
        self.objects: dict[str, int] = {}
        self.steps: dict[str, int] = {}
        self.numbers: dict[int, int] = {}  # by identity
        self.version = 1

    def write_record(self, record: object, kinds: dict[str, tuple[type, Fields]]) -> str:
        kind, fields = next((kind, fields) for kind, (cls, fields) in kinds.items() if type(record) is cls)
        return self.write_line({"kind": kind}, fields, [getattr(record, name) for name in fields])

    def write_line(self, head: dict[str, str], fields: Fields, values: Iterable[object]) -> str:
        self.version = max(self.version, *[_get_required_version(tag, name) for tag, name in head.items()])
        written = {name: self.write_value(value, fields[name]) for name, value in zip(fields, values, strict=False)}
        return _encode_json(head | written)

    def write_value(self, value: Any, kind: Type) -> Any:
        if isinstance(kind, list):
            return [self.write_value(item, kind[0]) for item in value]
        if isinstance(kind, tuple):
            return [self.write_value(item, part) for item, part in zip(value, kind, strict=True)]
        if isinstance(kind, dict):
            return self.write_value(value.items(), list(kind.items()))
        if kind == "step" or kind in _REFERENCES:
            return self.numbers[id(value)] if id(value) in self.numbers else self.write_reference(value)
        if kind == "polynomial":
            return [[str(coefficient), *monomial] for monomial, coefficient in sorted(value.terms.items())]
        if kind == "integers":
            return _write_integers(value)
        if kind == "degree":
            if not isinstance(value, AffineDegree):
                return int(value)
            slopes = dict(sorted(value.slopes, key=lambda pair: (pair[0].name, pair[0].minimum)))
            return self.write_value((value.offset, slopes), _AFFINE_DEGREE)
        if kind == "psd":
            weights = self.write_value(value.weights, ["number"])
            return [_write_matrix(value.matrix, lower=True), _write_matrix(value.factor, lower=False), weights]
        return str(value) if kind == "number" else _PRIMITIVES.get(kind, list)(value)

    def write_reference(self, root: Any) -> int:
        def get_unwritten_children(node: Any) -> list[Any]:
            children = node.premises if isinstance(node, Theorem) else node.args if isinstance(node, Term) else ()
            return [child for child in children if id(child) not in self.numbers]

        for node in iterate_postorder([root], get_unwritten_children):
            table = self.objects
            if isinstance(node, Theorem):
                table, fields = self.steps, _RULES[node.rule]
                line = self.write_line(
                    {"rule": node.rule}, fields, [node.arguments] if "premises" in fields else node.arguments
                )
            elif isinstance(node, Term):
                fields = _get_term_fields(node.op)
                line = self.write_line({"kind": node.op}, fields, [getattr(node, name) for name in fields])
            else:
                line = self.write_record(node, _OBJECTS)
            self.numbers[id(node)] = table.setdefault(line, len(table))
        return self.numbers[id(root)]


@lru_cache
def _get_term_fields(op: str) -> Fields:
    fields = {"args": None if op in ("polynomial", "symbol", "delta") else ["term"], "data": _TERM_DATA[op]}
    return {name: kind for name, kind in fields.items() if kind}


def _write_integers(values: Sequence[int]) -> str:
    """Write a long factor that most `values` share only once: one unusual denominator puts it in all the others."""
    sample = [value for value in values[:: len(values) // 200 + 1] if value]
    factor, count = (Counter(map(gcd, sample, sample[1:], strict=False)).most_common(1) or [(1, 0)])[0]
    if factor.bit_length() < 64 or count < 2:
        return " ".join(map(str, values))
    return f"{factor}: " + " ".join(str(value) if value % factor else f"{value // factor}*" for value in values)


def _write_matrix(matrix: fmpq_mat, lower: bool) -> list[Any]:
    numerators, denominator = matrix.numer_denom()
    rows = []
    for r, row in enumerate(numerators.tolist()):
        entries = row[: r + 1] if lower else row
        while entries and not entries[-1]:
            entries.pop()
        rows.append(" ".join(map(str, entries)))
    return [str(denominator), rows]


class _Reader:
    def __init__(self, version: int) -> None:
        self.version = version
        self.objects: list[Any] = []
        self.steps: list[Theorem] = []
        self.numbers: dict[str, fmpq] = {}  # by their text
        self.used_statements: set[int] = set()

    def replay_document(self, document: dict[str, Any]) -> list[Claim]:
        claims: list[Claim] = []
        self.read_section(document, "object", "kind", self.read_object, self.objects)
        self.read_section(document, "step", "rule", self.read_step, self.steps)
        self.read_section(document, "claim", "kind", lambda kind, entry: self.read_record(kind, entry, _CLAIMS), claims)
        notes: dict[int, list[Note]] = {number: [] for number, claim in enumerate(claims) if isinstance(claim, Proof)}

        def read_note(kind: str, entry: dict[str, Any]) -> None:
            fields = self.read_fields(entry, _NOTE_FIELDS)
            if kind != "note" or (number := fields.pop("claim")) not in notes:
                raise ProofError("expected a note on a claim of the kind proof")
            fields["formulas"] = tuple(map(_expand_formula, fields["formulas"]))
            notes[number].append(Note(**fields))

        # Version 1 ignored further keys, so there only entries of the new kind are read, and rejected.
        entries = document.get("notes")
        has_notes = isinstance(entries, list) and any(isinstance(e, dict) and e.get("kind") == "note" for e in entries)
        if has_notes or (self.version > 1 and entries is not None):
            self.read_section(document, "note", "kind", read_note, [])
        return [
            replace(claim, notes=tuple(notes[k])) if isinstance(claim, Proof) and notes[k] else claim
            for k, claim in enumerate(claims)
        ]

    def read_section(
        self, document: dict[str, Any], noun: str, tag: str, read_entry: Callable[..., Any], results: list[Any]
    ) -> None:
        location = f'"{noun}s"'
        try:
            for entry in _require_type(document.get(f"{noun}s"), list):
                location = f"{noun} {len(results)}"
                kind = _require_type(_require_type(entry, dict).get(tag), str)
                location += f" ({kind:.20})" if kind.isprintable() else ""
                results.append(read_entry(kind, entry))
                if _get_required_version(tag, kind) > self.version:
                    raise ProofError(f"version {self.version} has no such {tag}")
        except LimitError as error:
            raise LimitError(f"{location}: {error}") from None
        except RecursionError:
            raise LimitError(f"{location}: substitutions are nested too deeply") from None
        except (InputError, ProofError) as error:
            raise ProofError(f"{location}: {error}") from None

    def read_object(self, kind: str, entry: dict[str, Any]) -> Any:
        if kind in _TERM_DATA:
            return Term(kind, **self.read_fields(entry, _get_term_fields(kind)))
        return self.read_record(kind, entry, _OBJECTS)

    def read_step(self, rule: str, entry: dict[str, Any]) -> Any:
        if rule not in _RULES:
            raise ProofError("there is no such rule")
        arguments = self.read_fields(entry, _RULES[rule])
        return getattr(rules, rule)(*arguments.get("premises", arguments.values()))

    def read_record(self, kind: str, entry: dict[str, Any], kinds: dict[str, tuple[type, Fields]]) -> Any:
        if kind not in kinds:
            raise ProofError("there is no such kind")
        return kinds[kind][0](**self.read_fields(entry, kinds[kind][1]))

    def read_fields(self, entry: dict[str, Any], fields: Fields) -> dict[str, Any]:
        # An unread field could make a file look as if it said more than was checked.
        if len(entry) != len(fields) + 1 or not fields.keys() <= entry.keys():
            raise ProofError(f"its fields must be exactly: {', '.join(fields)}")
        return {name: self.read_value(entry[name], kind) for name, kind in fields.items()}

    def read_value(self, value: Any, kind: Type) -> Any:
        if isinstance(kind, list):
            return tuple([self.read_value(item, kind[0]) for item in _require_type(value, list)])
        if isinstance(kind, tuple):
            if len(_require_type(value, list)) != len(kind):
                raise ProofError(f"expected a list of {len(kind)}, found one of {len(value)}")
            return tuple([self.read_value(item, part) for item, part in zip(value, kind, strict=True)])
        if isinstance(kind, dict):
            pairs = self.read_value(value, list(kind.items()))
            if len(table := dict(pairs)) < len(pairs):
                raise ProofError("a key is given twice")
            return table
        if kind in _PRIMITIVES:
            return _require_type(value, _PRIMITIVES[kind])
        if kind == "step" or kind in _REFERENCES:
            earlier, cls = (self.steps, Theorem) if kind == "step" else (self.objects, _REFERENCES[kind])
            if not 0 <= _require_type(value, int) < len(earlier) or not isinstance(earlier[value], cls):
                raise ProofError(f"{value} is not the number of an earlier {kind}")
            if kind == "statement":
                # Each use is printed, and the constructor has charged for the first.
                charge_work(earlier[value].printing_work if value in self.used_statements else 0)
                self.used_statements.add(value)
            return earlier[value]
        return getattr(self, f"read_{kind}")(value)

    def read_number(self, value: Any) -> fmpq:
        if _require_type(value, str) not in self.numbers:
            compute_word_cost(3 * len(value) // 2)
            if not (match := _NUMBER.fullmatch(value)):
                raise ProofError(f'expected a number such as "-3/2", found {value!r:.40}')
            self.numbers[value] = fmpq(fmpz(match[1]), fmpz(match[2] or 1))
        return self.numbers[value]

    def read_integers(self, value: Any) -> list[int]:
        if not (match := _INTEGERS.fullmatch(_require_type(value, str))):
            raise ProofError(f"expected integers separated by single spaces, found {value!r:.40}")
        digits, entries = match[1] or "1", match[2].split()
        check_limit(3 * max(len(digits), *map(len, entries)), MAX_ENTRY_BITS, "the bits of an array entry")
        check_limit(len(entries) * compute_word_cost(3 * len(digits)), MAX_ENTRIES, "the number of entries of an array")
        factor = int(digits)
        return [int(entry[:-1]) * factor if entry[-1] == "*" else int(entry) for entry in entries]

    def read_degree(self, value: Any) -> Degree:
        if type(value) is int:
            return value
        if not isinstance(degree := make_degree(*self.read_value(value, _AFFINE_DEGREE)), AffineDegree):
            raise ProofError("a constant degree is written as an integer")
        return degree

    def read_index(self, value: Any) -> Index:
        return Index(*self.read_value(value, ("text", "text")))

    def read_monomial(self, value: Any) -> tuple[str, ...]:
        return tuple(sorted([_require_type(name, str) for name in _require_type(value, list)]))

    def read_polynomial(self, value: Any) -> Polynomial:
        terms = [_require_type(term, list) or [None] for term in _require_type(value, list)]
        return Polynomial.from_terms((self.read_monomial(term[1:]), self.read_number(term[0])) for term in terms)

    def read_psd(self, value: Any) -> PsdMatrix:
        stored = ("number", ["text"])
        (matrix_denominator, lower), (factor_denominator, factor), weights = self.read_value(
            value, (stored, stored, ["number"])
        )
        check_limit(max(len(lower), len(factor), len(weights)), MAX_GRAM, "the side of a Gram matrix")
        if not (matrix_denominator > 0 and factor_denominator > 0):
            raise ProofError("the denominator of a matrix must be positive")
        cost = compute_word_cost(max(matrix_denominator.height_bits(), factor_denominator.height_bits()))
        charge_work((len(lower) ** 2 + len(factor) * len(weights)) * cost)
        rows = [_read_row(row, r + 1) for r, row in enumerate(lower)]
        full = [entry for r, row in enumerate(rows) for entry in (*row, *[later[r] for later in rows[r + 1 :]])]
        entries = [entry for row in factor for entry in _read_row(row, len(weights))]
        return PsdMatrix(
            fmpq_mat(fmpz_mat(len(rows), len(rows), full)) / matrix_denominator,
            fmpq_mat(fmpz_mat(len(factor), len(weights), entries)) / factor_denominator,
            weights,
        )


def _expand_formula(formula: Formula) -> Formula:
    """Return `formula` with its normal form computed, so that the file's work limit applies to that."""
    charge_work(len(formula.polynomial.terms) // 8)
    return formula


def _read_row(text: str, length: int) -> list[Any]:
    entries = text.split()
    if not _ROW.fullmatch(text) or len(entries) > length:
        raise ProofError(f"expected a row of at most {length} integers, found {text!r:.40}")
    compute_word_cost(3 * max(map(len, entries), default=0))
    return [*map(fmpz, entries), *[0] * (length - len(entries))]


def _require_type(value: Any, cls: type) -> Any:
    if type(value) is not cls:
        raise ProofError(f"expected {cls.__name__}, found {value!r:.40}")
    return value
