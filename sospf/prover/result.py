"""The result of `sospf.prove`."""

from dataclasses import dataclass
from textwrap import indent
from typing import Any

from flint import arb, fmpq

from sospf.algebra.rationals import to_fraction
from sospf.kernel import (
    AlgebraicCounterexample,
    Certificate,
    Claim,
    Counterexample,
    NoProof,
    PointModel,
    Polynomial,
    Proof,
    Statement,
)
from sospf.language.functions import is_compound
from sospf.language.outline_printer import format_argument
from sospf.language.printing import show
from sospf.runtime.results import CertifiedResult, ResultStatus

# Limits of the printed result.
_MAX_TERMS = 24
_MAX_LINES = 60
_MAX_LINE_LENGTH = 400
_MAX_ATTEMPTS = 12


@dataclass(frozen=True, repr=False, eq=False)
class ProveResult(CertifiedResult):
    """The result of `prove`. It is true only if the statement is proved.

    Attributes
    ----------
    statement : Statement
        The hypotheses and the goal.
    evidence : Certificate or None
        A proof, a counterexample, or a pseudo-expectation that rules out a degree. The kernel has checked it, the
        status is derived from it, and `save` writes it.
    tried : tuple of str
        One line for each step of the search.
    notes : tuple of str
        Warnings and suggestions.
    seconds : float
        The elapsed time.
    failed_line : int or None
        The line of a lemma file whose step was not proved. `notes` names the file and explains the failure.
    """

    statement: Statement
    evidence: Certificate | None
    tried: tuple[str, ...]
    notes: tuple[str, ...]
    seconds: float
    failed_line: int | None = None

    @property
    def claim(self) -> Claim | None:
        """The claim of `evidence`."""
        return self.evidence.claims[0] if self.evidence else None

    @property
    def status(self) -> ResultStatus:
        """One of "proved", "refuted" and "unknown"."""
        if isinstance(self.claim, Counterexample | AlgebraicCounterexample):
            return ResultStatus.REFUTED
        return ResultStatus.PROVED if isinstance(self.claim, Proof) else ResultStatus.UNKNOWN

    @property
    def certificate(self) -> Certificate | None:
        """The proof. There is none unless the status is `proved`."""
        return self.evidence if self else None

    @property
    def degree(self) -> int | None:
        """The total degree of the proof."""
        return self.claim.theorem.degree if isinstance(self.claim, Proof) else None

    @property
    def plain(self) -> bool | None:
        """Whether the proof keeps to the plain SoS system: no multiplier, division or case split."""
        return self.claim.theorem.plain if isinstance(self.claim, Proof) else None

    @property
    def counterexample(self) -> dict[str, Any] | None:
        """A point that satisfies the hypotheses and violates the goal, if the status is `refuted`.

        A coordinate is a `Fraction` or, if it is irrational, an exact SymPy number.
        """
        if isinstance(self.claim, AlgebraicCounterexample):
            return {name: _convert_coordinate(self.claim, value) for name, value in self.claim.values.items()}
        if not isinstance(self.claim, Counterexample):
            return None
        return {name: to_fraction(value) for name, value in self.claim.values.items()}

    @property
    def no_proof_at_degree(self) -> int | None:
        """A degree at which `evidence` shows that no plain proof exists."""
        return self.claim.degree if isinstance(self.claim, NoProof) else None

    def get_evidence(self) -> Certificate | None:
        return self.evidence

    def to_json(self) -> dict[str, Any]:
        """Return the keys of `sospf prove --json`, except `certificate`."""
        claim, values = self.claim, self.counterexample
        point = values and {
            n: str(claim.values[n] if isinstance(claim, Counterexample) else x) for n, x in values.items()
        }
        keys = "status", "degree", "plain", "no_proof_at_degree", "failed_line", "tried", "notes"
        converted = {"statement": show(self.statement), "counterexample": point, "seconds": round(self.seconds, 4)}
        return {key: getattr(self, key) for key in keys} | converted

    def __repr__(self) -> str:
        claim = self.claim
        if isinstance(claim, Proof):
            parts = [show(claim, limit=_MAX_TERMS), _abridge_text(format_argument(claim, limit=_MAX_TERMS))]
        elif isinstance(claim, Counterexample):
            parts = [f"refuted: {_describe_violation(claim)}", show(claim, limit=_MAX_TERMS)]
        elif isinstance(claim, AlgebraicCounterexample):
            parts = ["refuted: at this point the goal fails", show(claim, limit=_MAX_TERMS)]
        elif self.failed_line is not None:
            parts = ["unknown: a step of the proof failed"]
        else:
            omitted_count = len(self.tried) - _MAX_ATTEMPTS
            tried = [f"... {omitted_count} earlier steps"] * (omitted_count > 0) + list(self.tried[-_MAX_ATTEMPTS:])
            parts = [
                "unknown: no proof and no counterexample was found",
                show(claim, limit=_MAX_TERMS) if claim else "",
            ]
            parts.append("tried:\n" + indent("\n".join(tried), "  ") if tried else "")
        return "\n\n".join(filter(None, [*parts, "\n".join(self.notes)]))


def _abridge_text(text: str) -> str:
    lines = text.split("\n")
    if len(lines) <= _MAX_LINES and max(map(len, lines)) <= _MAX_LINE_LENGTH:
        return text
    kept = [line if len(line) <= 120 else line[:116] + " ..." for line in lines[: _MAX_LINES // 4]]
    return "\n".join([*kept, "(abridged; the certificate holds all of it)"])


def _convert_coordinate(claim: AlgebraicCounterexample, value: Polynomial) -> Any:
    """Return the coordinate `value` of `claim` as a Fraction or a SymPy number."""
    if value.value is not None:
        return to_fraction(value.value)
    import sympy

    def convert(polynomial: Polynomial, at: Any) -> Any:
        return sympy.Add(*[to_fraction(c) * at ** len(monomial) for monomial, c in polynomial.terms.items()])

    zeros = sympy.real_roots(convert(claim.equation, sympy.Symbol("θ")))
    return sympy.expand(
        convert(value, next(z for z in zeros if to_fraction(claim.lower) <= z <= to_fraction(claim.upper)))
    )


def _describe_violation(claim: Counterexample) -> str:
    goal = claim.statement.goal
    if is_compound(goal) or claim.sizes or goal.quantified:
        return "at this point the goal fails"
    gap = abs(PointModel({}, claim.values).ground_term(goal.difference).expanded.terms.get((), fmpq(0)))
    amount = str(gap) if gap.height_bits() < 50 else f"about {arb(gap).str(3, radius=False)}"
    return f"at this point the goal fails by {amount}" if gap else "at this point the two sides are equal"
