"""Replay a certificate, and compare it with the caller's statement."""

import os
import re
from dataclasses import dataclass
from typing import Any

from sospf.kernel import Certificate, Claim, InputError, Proof, ProofError, Statement
from sospf.kernel.limits import limit_work
from sospf.runtime.files import read_text
from sospf.runtime.results import CertifiedResult, ResultStatus

from .claim_facts import INFEASIBILITY_WARNING, has_contradictory_hypotheses
from .inputs import read_formulas, read_statement
from .outline import check_notes
from .printing import show
from .types import FilePath, FormulasLike, GoalLike

type CertificateLike = Certificate | Claim | CertifiedResult | FilePath | None

# The number of items of a sum or a list that `repr` prints.
_MAX_SHOWN = 200


@dataclass(frozen=True, repr=False)
class CheckResult(CertifiedResult):
    """The result of `check`. It is true only if the certificate is valid.

    Attributes
    ----------
    status : ResultStatus
        "valid" or "invalid". A valid certificate may prove a statement or refute it.
    certificate : Certificate or None
        The replayed certificate, if it is valid.
    error : str or None
        The reason that it is invalid.
    """

    certificate: Certificate | None = None
    error: str | None = None

    @property
    def valid(self) -> bool:
        return self.certificate is not None

    @property
    def status(self) -> ResultStatus:
        return ResultStatus.VALID if self.valid else ResultStatus.INVALID

    @property
    def statement(self) -> str | None:
        """The text of every checked claim, or None if the certificate is invalid."""
        return None if self.certificate is None else show(self.certificate)

    @property
    def notes(self) -> tuple[str, ...]:
        """A warning for each proof that derives a contradiction from its hypotheses."""
        claims = self.certificate.claims if self.certificate else ()
        return tuple(
            f"Claim {number}: " * (len(claims) > 1) + INFEASIBILITY_WARNING
            for number, claim in enumerate(claims, 1)
            if isinstance(claim, Proof) and has_contradictory_hypotheses(claim)
        )

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("status", "valid", "statement", "notes", "error")}

    def __repr__(self) -> str:
        if self.certificate is None:
            return f"INVALID: {self.error}"
        return "\n".join(["valid", show(self.certificate, limit=_MAX_SHOWN), *self.notes])


def check(certificate: CertificateLike, goal: GoalLike | None = None, given: FormulasLike = ()) -> CheckResult:
    """Replay a certificate in the exact kernel.

    Parameters
    ----------
    certificate : CertificateLike
        A Certificate, a claim, a result that has a certificate, JSON text, or the path of a JSON file.
    goal : GoalLike, optional
        If present, the certificate must prove this goal.
    given : FormulasLike
        The only hypotheses that the proof of `goal` may use.

    Returns
    -------
    CheckResult
        True only if the certificate is valid.

    Raises
    ------
    InputError
        If there is no certificate to check, or it is past a size limit.
    """
    return check_against(certificate, read_expected_statement(goal, given))


def read_expected_statement(goal: GoalLike | None, given: FormulasLike) -> Statement | None:
    if goal is not None:
        return read_statement(goal, given)
    if read_formulas(given):
        raise InputError("hypotheses were given, and no goal to check the certificate against")
    return None


def check_against(source: CertificateLike, expected: Statement | None) -> CheckResult:
    try:
        certificate = read_certificate(source)
        for claim in certificate.claims:
            if isinstance(claim, Proof):
                with limit_work(2**20):
                    check_notes(claim)
        if expected is not None:
            _require_proof(certificate, expected)
    except ProofError as error:
        return CheckResult(None, str(error))
    return CheckResult(certificate)


def read_certificate(source: CertificateLike) -> Certificate:
    """Replay `source` from its JSON, so that changes to an object in memory have no effect. May raise ProofError."""
    source = getattr(source, "certificate", source)
    if isinstance(source, Claim):
        source = Certificate([source])
    if isinstance(source, Certificate):
        return Certificate.from_json(source.to_json())
    if isinstance(source, str) and re.match(r'\s*\{\s*"', source):
        return Certificate.from_json(source)
    if not isinstance(source, str | os.PathLike):
        found = "there is none" if source is None else f"found {type(source).__name__}"
        raise InputError(f"expected a certificate or its path, and {found}")
    text = read_text(source)
    try:
        return Certificate.from_json(text)
    except InputError as error:
        raise type(error)(f"{source}: {error}") from None


def _require_proof(certificate: Certificate, expected: Statement) -> None:
    reason = "it holds no proof"
    for claim in certificate.claims:
        if not isinstance(claim, Proof):
            continue
        try:
            Proof(expected, claim.theorem)
            return
        except ProofError:
            missing = set(claim.theorem.hypotheses) - set(expected.hypotheses)
            extra = [hypothesis for hypothesis in claim.statement.hypotheses if hypothesis in missing]
            if extra and claim.statement.goal.polynomial == expected.goal.polynomial:
                reason = f"it assumes {show(extra[0], limit=12)}, which was not given"
            else:
                reason = f"it proves {show(claim.statement.goal, limit=12)}"
    raise ProofError(f"the certificate does not prove the goal {show(expected.goal, limit=12)}: {reason}")
