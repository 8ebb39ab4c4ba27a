"""The data that a proof search returns from its worker. It is untrusted until the caller has replayed it."""

from dataclasses import dataclass, field


@dataclass
class SearchReport:
    """A partial or final report of a proof search."""

    evidence: str | None = None  # The JSON of a certificate.
    tried: list[str] = field(default_factory=list)  # One log line per step.
    notes: list[str] = field(default_factory=list)  # Messages for the user.
    timed_out: bool = False
    too_large: bool = False  # Whether an attempt exceeded the SDP size limit.
    failed_line: int | None = None  # The line of a lemma file whose step is not proved, or not yet.

    def merge_with(self, later: SearchReport) -> SearchReport:
        """Return this report extended by `later`, whose evidence takes precedence."""
        return SearchReport(
            later.evidence or self.evidence,
            self.tried + later.tried,
            self.notes + later.notes,
            self.timed_out or later.timed_out,
            self.too_large or later.too_large,
            later.failed_line,
        )
