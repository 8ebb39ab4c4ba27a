"""How a proof script or a lemma file declares that it is evidence about a statement of the papers."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any

from sospf.kernel import Certificate, Claim, Exponent, Proof, Term, as_term

HOME = Path(__file__).parent
_HEADER = re.compile(r"# evidence: (\S+) (\S+)\n")
# Symbolic values of a script's parameter. In a certificate, the exponent t is the paper's t, and h is half of it.
HALF_T = Exponent("h", 1)
ALL, EVEN = as_term(Exponent("t", 1)), 2 * as_term(HALF_T)


class Role(StrEnum):
    """What a certificate is about. Whether it proves or refutes is for the kernel to say."""

    PRINTED = "printed"  # the statement as printed, under the paper's standing assumptions
    ERRATUM = "erratum"  # a counterexample that depends on a misprint, or on an edge case that the paper never uses
    MISSING_HYPOTHESIS = "missing-hypothesis"  # a counterexample that violates a standing assumption
    VACUITY = "vacuity"  # a proof that the printed statement says nothing
    REPAIR = "repair"  # a proof of the corrected statement
    NOTE = "note"  # any other reading, variant or side remark


@dataclass(frozen=True)
class Evidence:
    """One certificate, not yet built: `script(**arguments)` returns its claim, or a sequence of claims."""

    about: str
    role: Role
    script: Callable[..., Any]
    arguments: dict[str, int | Term]

    @property
    def parameters(self) -> dict[str, int]:
        """The `arguments` that are not symbolic."""
        return {key: value for key, value in self.arguments.items() if isinstance(value, int)}

    @property
    def name(self) -> str:
        """The certificate's path under `certificates/`, without the suffix."""
        module = self.script.__module__.rpartition(".")[2]
        suffix = "".join(f"-{key}{value}" for key, value in self.parameters.items())
        return f"{module}/{self.script.__name__}{suffix}"

    @property
    def caption(self) -> str:
        """The first paragraph of the script's docstring."""
        return " ".join((self.script.__doc__ or "").split("\n\n")[0].split())


@dataclass(frozen=True)
class LemmaFileEvidence(Evidence):
    """The certificate of the lemma file `path`. Its first line is `# evidence: ID ROLE`, and its second a caption."""

    path: Path

    @property
    def name(self) -> str:
        return f"{self.path.parent.name}/{self.path.stem}"

    @property
    def caption(self) -> str:
        return self.path.read_text(encoding="utf-8").split("\n")[1].removeprefix("# ")


def collect_lemma_files(directory: Path) -> list[Evidence]:
    """Return the evidence that the lemma files in `directory` declare, by name."""
    headers = {path: _HEADER.match(path.read_text(encoding="utf-8")) for path in sorted(directory.glob("*.sos"))}
    return [
        LemmaFileEvidence(header[1], Role(header[2]), partial(prove_file, path), {}, path)
        for path, header in headers.items()
        if header
    ]


def prove_file(path: Path) -> Proof:
    """Check the steps of the lemma file `path`."""
    # The audit imports this module, and loads no tactic.
    from sospf.language.inputs import read_lemma_goal
    from sospf.tactics.lemma_files import prove_lemma_file

    lemma_file = read_lemma_goal(path)
    assert lemma_file is not None
    return prove_lemma_file(lemma_file)


def evidence[Script: Callable[..., Any]](
    about: str, role: Role, **ranges: Iterable[int | Term]
) -> Callable[[Script], Script]:
    """Freeze the decorated function once for each combination of `ranges`, as evidence on the catalogue id `about`."""
    settings: list[dict[str, int | Term]] = [{}]
    for key, values in ranges.items():
        settings = [{**setting, key: value} for value in values for setting in settings]

    def register_script(script: Script) -> Script:
        declared = script.__dict__.setdefault("evidence", [])
        declared[:0] = [Evidence(about, role, script, setting) for setting in settings]
        return script

    return register_script


def compute_fingerprint(claims: Iterable[Claim]) -> str:
    """A hash of what the claims say, however they are proved."""
    statements = []
    for claim in claims:
        # A certificate of one claim lists the objects of its statement first, and the statement last among them.
        document = json.loads(Certificate([claim]).to_json())
        (entry,) = document["claims"]
        statements.append([entry["kind"], entry.get("degree"), document["objects"][: entry.get("statement", -1) + 1]])
    return hashlib.sha256(json.dumps(statements).encode()).hexdigest()
