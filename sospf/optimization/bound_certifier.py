"""The kernel claims of `minimize`. The worker builds them, and the caller builds them again from its own problem."""

from collections.abc import Sequence
from dataclasses import dataclass

from flint import fmpq

from sospf.kernel import Certificate, Formula, Proof, ProofError, Statement, Term, Theorem, Unbounded
from sospf.runtime.results import ResultStatus


@dataclass
class BoundCertifier:
    """Holds the latest certified claim about minimizing or maximizing `objective` under `hypotheses`.

    `bound` is a lower bound on `minimand`, so for a maximization it is the negated upper bound.
    """

    objective: Term
    hypotheses: Sequence[Formula]
    maximize: bool
    status: ResultStatus = ResultStatus.UNKNOWN
    bound: fmpq | None = None
    claim: Proof | Unbounded | None = None

    def __post_init__(self) -> None:
        self.sign, self.minimand = (-1, -self.objective) if self.maximize else (1, self.objective)
        self.contradiction = Statement(self.hypotheses, Formula(0, ">", 0))

    @property
    def has_no_optimum(self) -> bool:
        return self.status in (ResultStatus.INFEASIBLE, ResultStatus.UNBOUNDED)

    def accept_bound(self, theorem: Theorem, bound: fmpq) -> None:
        """Record `theorem` as a proof of `minimand` >= `bound`."""
        goal = self.objective <= -bound if self.maximize else self.objective >= bound
        self.claim = Proof(Statement(self.hypotheses, goal), theorem)
        self.status, self.bound = ResultStatus.BOUNDED, bound

    def accept_contradiction(self, theorem: Theorem) -> None:
        """Record `theorem` as a proof of 0 > 0 from the hypotheses."""
        self.claim, self.status, self.bound = Proof(self.contradiction, theorem), ResultStatus.INFEASIBLE, None

    def accept_curve(self, claim: Unbounded) -> None:
        """Record the curve of `claim` as one on which `minimand` tends to -∞."""
        self.claim = Unbounded(self.hypotheses, self.minimand, claim.curve)
        self.status, self.bound = ResultStatus.UNBOUNDED, None

    def replay_certificate(self, text: str) -> None:
        """Check the certificate in `text`, and record its claim. Raise `ProofError` if it concerns another problem."""
        match Certificate.from_json(text).claims:
            case [Unbounded() as claim]:
                self.accept_curve(claim)
            case [Proof() as claim] if claim.statement.goal.relation == ">":
                self.accept_contradiction(claim.theorem)
            case [Proof() as claim] if (excess := self.minimand.expanded - claim.statement.goal.polynomial).degree <= 0:
                self.accept_bound(claim.theorem, excess.terms.get((), fmpq(0)))
            case _:
                raise ProofError("the certificate does not concern the objective")
