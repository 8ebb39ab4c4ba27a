"""The audit: replay the frozen certificates, and derive each statement's verdict from what they show.

It reads catalogue.toml, manifests/ and certificates/, and runs no proof script and no solver.
"""

import difflib
import json
import tomllib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from sospf.kernel import AffineDegree, Certificate, Degree, Expectation, Exponent, InputError, Proof, ProofError
from sospf.kernel.degrees import compute_max_degree, get_slopes, make_degree
from sospf.runtime.files import read_text

from .evidence import HALF_T, HOME, Role, compute_fingerprint

VERDICTS = ("proved", "erratum", "needs-hypothesis", "vacuous", "refuted", "undecided", "out-of-scope")

type CheckedT = Literal["all"] | list[int] | None

# The verdict that a counterexample in each role gives once the repair is proved, in order of precedence.
_REPAIRED_VERDICTS = {Role.MISSING_HYPOTHESIS: "needs-hypothesis", Role.ERRATUM: "erratum"}


@dataclass(frozen=True)
class Exhibit:
    """A frozen certificate after replay. It has a `certificate` or a `problem`, never both."""

    name: str
    path: Path
    role: str
    caption: str
    parameters: dict[str, int]
    certificate: Certificate | None
    problem: str | None

    @property
    def script(self) -> str:
        """The function that built the certificate, as `module/function`."""
        return self.name.partition("-")[0]

    @property
    def proofs(self) -> list[Proof]:
        return [claim for claim in self.certificate.claims if isinstance(claim, Proof)] if self.certificate else []

    @property
    def refutes(self) -> bool:
        return self.certificate is not None and len(self.proofs) < len(self.certificate.claims)

    @property
    def proves(self) -> bool:
        return self.certificate is not None and not self.refutes

    @property
    def is_for_all_t(self) -> bool:
        """Whether it holds only proofs, is frozen at no value of t, and has a symbolic exponent."""
        symbols = [symbol for proof in self.proofs for symbol in proof.statement.symbols]
        return self.proves and "t" not in self.parameters and any(isinstance(symbol, Exponent) for symbol in symbols)

    @property
    def degree(self) -> Degree | None:
        """The SoS degree of its proofs, counting that of any pseudo-expectation; None if they are not SoS proofs."""
        plain = self.proves and all(proof.theorem.plain for proof in self.proofs)
        return compute_max_degree(map(_compute_degree, self.proofs)) if plain else None


@dataclass(frozen=True)
class Finding:
    """The audit result for one statement."""

    id: str
    title: str
    printed: str
    verdict: str
    t: CheckedT
    refuted_t: list[int] | None
    summary: str
    claimed_degree: str | None
    checked_degree: str | None
    repair: str | None
    notes: list[str]
    exhibits: list[Exhibit]

    @property
    def paper(self) -> str:
        return self.id.partition(".")[0]

    def format_t(self) -> str:
        """`t` as a table cell: "all", "1, 2, 4" or the empty string; after `refuted_t`, if there is one."""
        checked = ", ".join(map(str, self.t)) if isinstance(self.t, list) else self.t or ""
        if not self.refuted_t:
            return checked
        return ", ".join(map(str, self.refuted_t)) + f" (repair: {checked})" * bool(checked)


@dataclass(frozen=True)
class Report:
    papers: dict[str, str]
    legend: list[str]
    findings: list[Finding]
    problems: list[str]

    @property
    def valid(self) -> bool:
        return not self.problems

    @property
    def exhibits(self) -> list[Exhibit]:
        """Each exhibit once, though findings may share one."""
        return list({exhibit.name: exhibit for finding in self.findings for exhibit in finding.exhibits}.values())


def audit(ids: Iterable[str] = (), home: Path = HOME, report: Callable[[str], None] = lambda text: None) -> Report:
    """Replay the frozen certificates and derive the verdict of each statement.

    Parameters
    ----------
    ids : iterable of str
        Statement ids; all by default. `jv.lemma6` selects both its parts, and `jv` a paper.
    home : Path
        The directory that contains catalogue.toml, manifests/ and certificates/.
    report : callable
        Receives a progress message before each replay.

    Returns
    -------
    Report
        One finding for each statement, and every problem with the evidence.

    Raises
    ------
    InputError
        If an id matches no statement.
    """
    catalogue = tomllib.loads(read_text(home / "catalogue.toml"))
    papers, legend = catalogue.pop("papers"), catalogue.pop("legend")
    records = [record for path in sorted(home.glob("manifests/*.json")) for record in json.loads(read_text(path))]
    replayed: dict[str, Exhibit] = {}
    findings, problems = [], _list_orphan_evidence(home, records, catalogue)
    for id_ in _select_ids(list(ids), list(catalogue)):
        entry = catalogue[id_]
        direct = [record for record in records if record["about"] == id_]
        shared = [record for script in entry.get("shares", ()) for record in records if _is_from_script(record, script)]
        for record in direct + shared:
            if record["name"] not in replayed:
                report(f"replaying {record['name']}")
                replayed[record["name"]] = _replay_exhibit(record, home)
        finding = _build_finding(id_, entry, [replayed[record["name"]] for record in direct + shared])
        findings.append(finding)
        problems += _list_missing_evidence(entry, finding)
    problems += [f"{exhibit.name}: {exhibit.problem}" for exhibit in replayed.values() if exhibit.problem]
    return Report(papers, legend, findings, problems)


def _select_ids(requested: Sequence[str], known: Sequence[str]) -> list[str]:
    def matches_id(name: str, id_: str) -> bool:
        return f".{name.lower()}." in f".{id_}."

    for name in requested:
        if not any(matches_id(name, id_) for id_ in known):
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean {close[0]}?" if close else "`sospf audit` lists them"
            raise InputError(f"no statement has the id {name!r}: {hint}")
    return [id_ for id_ in known if not requested or any(matches_id(name, id_) for name in requested)]


def _is_from_script(record: dict[str, Any], script: str) -> bool:
    return record["name"].partition("-")[0] == script


def _replay_exhibit(record: dict[str, Any], home: Path) -> Exhibit:
    path = home / "certificates" / f"{record['name']}.json"
    certificate, problem = None, None
    try:
        replayed = Certificate.from_json(read_text(path))
        if compute_fingerprint(replayed.claims) != record["fingerprint"]:
            raise ProofError("it is valid, but it does not state what the manifest records")
        certificate = replayed
    except (InputError, ProofError) as error:
        problem = str(error)
    return Exhibit(record["name"], path, record["role"], record["caption"], record["parameters"], certificate, problem)


def _build_finding(id_: str, entry: dict[str, Any], exhibits: list[Exhibit]) -> Finding:
    verdict = _derive_verdict(exhibits) or entry.get("unchecked", "undecided")
    if verdict == "proved" and "repair" in entry:
        # A statement with a repair is known to fail somewhere, so the manifest of its counterexample is missing.
        verdict = "undecided"
    repairs = _filter_by_role(exhibits, Role.REPAIR)
    proved = _filter_by_role(exhibits, Role.PRINTED) if verdict == "proved" else repairs
    refutations = [exhibit for exhibit in _filter_by_role(exhibits, Role.PRINTED) if exhibit.refutes]
    broken = any(exhibit.problem for exhibit in exhibits) or (verdict == "undecided" and "unchecked" not in entry)
    return Finding(
        id=id_,
        title=entry["title"],
        printed=entry["printed"],
        verdict=verdict,
        t=_collect_checked_t(verdict, exhibits),
        refuted_t=sorted({item.parameters["t"] for item in refutations if "t" in item.parameters}) or None,
        summary="Some of its evidence is missing or does not check." if broken else entry["summary"],
        claimed_degree=entry.get("degree"),
        checked_degree=_format_degrees(
            [exhibit for exhibit in proved if exhibit.script not in entry.get("shares", ())]
        ),
        repair=entry.get("repair") if _all_prove(repairs) else None,
        notes=entry.get("notes", []),
        exhibits=exhibits,
    )


def _derive_verdict(exhibits: Sequence[Exhibit]) -> str | None:
    """The verdict that `exhibits` support, or None if none of them bears on the printed statement."""
    printed, vacuity = _filter_by_role(exhibits, Role.PRINTED), _filter_by_role(exhibits, Role.VACUITY)
    if any(exhibit.refutes for exhibit in printed):
        return "refuted"
    if any(exhibit.problem for exhibit in printed + vacuity):
        # The broken certificate may be the very one that refutes the statement.
        return "undecided"
    if _all_prove(vacuity):
        return "vacuous"
    for role, verdict in _REPAIRED_VERDICTS.items():
        if counterexamples := _filter_by_role(exhibits, role):
            repaired = _all_prove(_filter_by_role(exhibits, Role.REPAIR))
            return verdict if repaired and all(exhibit.refutes for exhibit in counterexamples) else "undecided"
    return "proved" if _all_prove(printed) else None


def _collect_checked_t(verdict: str, exhibits: Sequence[Exhibit]) -> CheckedT:
    """The values of t at which the statement, its vacuity or its repair is proved; "all" if no script needs one."""
    role = {"proved": Role.PRINTED, "vacuous": Role.VACUITY}.get(verdict, Role.REPAIR)
    if not _all_prove(supporting := _filter_by_role(exhibits, role)):
        return None
    # A script and a lemma file of one name are about the same statement.
    general = {Path(exhibit.script).name for exhibit in supporting if exhibit.is_for_all_t}
    specific = [item for item in supporting if "t" in item.parameters and Path(item.script).name not in general]
    if values := {item.parameters["t"] for item in specific}:
        return sorted(values)
    return None if verdict in ("undecided", "out-of-scope") else "all"


def _filter_by_role(exhibits: Sequence[Exhibit], role: Role) -> list[Exhibit]:
    return [exhibit for exhibit in exhibits if exhibit.role == role]


def _all_prove(exhibits: Sequence[Exhibit]) -> bool:
    return bool(exhibits) and all(exhibit.proves for exhibit in exhibits)


def _list_missing_evidence(entry: dict[str, Any], finding: Finding) -> list[str]:
    """List the evidence that the catalogue `entry` requires and `finding` lacks."""
    problems = []
    if "unchecked" not in entry and finding.verdict == "undecided":
        problems.append("no certificate decides it")
    if "repair" in entry and finding.repair is None:
        problems.append("its repair is not proved")
    scripts = {exhibit.script for exhibit in finding.exhibits}
    problems += [f"no manifest lists {script}" for script in entry.get("shares", ()) if script not in scripts]
    return [f"{finding.id}: {problem}" for problem in problems]


def _list_orphan_evidence(home: Path, records: Sequence[dict[str, Any]], catalogue: dict[str, Any]) -> list[str]:
    """List certificates that are in no manifest, and `records` whose statement is not in `catalogue`."""
    present = {f"{path.parent.name}/{path.stem}" for path in home.glob("certificates/*/*.json")}
    unlisted = sorted(present - {record["name"] for record in records})
    return [f"{name}: no manifest lists it" for name in unlisted] + [
        f"{record['name']}: the catalogue has no statement {record['about']}"
        for record in records
        if record["about"] not in catalogue
    ]


def _compute_degree(proof: Proof) -> Degree:
    declared = [hypothesis.degree for hypothesis in proof.statement.hypotheses if isinstance(hypothesis, Expectation)]
    return compute_max_degree([proof.theorem.degree, *declared])


def _convert_to_paper_t(degree: AffineDegree) -> Degree:
    """Rewrite 2a·h + b as a·t + b, since the exponent h is half the paper's t."""
    slope, remainder = divmod(get_slopes(degree).get(HALF_T, 0), 2)
    return degree if remainder else degree + make_degree(0, {HALF_T: -2 * slope, Exponent("t", 1): slope})


def _format_degrees(exhibits: Sequence[Exhibit]) -> str | None:
    """Format the maximum degree at each t: as a formula such as `7t+1` if the values fit one, or else as a list."""
    if symbolic := [exhibit.degree for exhibit in exhibits if isinstance(exhibit.degree, AffineDegree)]:
        return str(_convert_to_paper_t(compute_max_degree(symbolic))).replace(" ", "")
    # Scripts are compared at the values of t that they all have; one with no t is a special case of the others.
    with_t = [exhibit for exhibit in exhibits if "t" in exhibit.parameters] or exhibits
    degrees = {(item.script, item.parameters.get("t", 0)): item.degree for item in with_t if item.degree}
    scripts, values = {script for script, _ in degrees}, sorted({t for _, t in degrees})
    shared = [t for t in values if all((script, t) in degrees for script in scripts)] or values
    points = [(t, max(degrees.get((script, t), 0) for script in scripts)) for t in shared]
    if len({degree for _, degree in points}) <= 1:
        return str(points[0][1]) if points else None
    (first_t, first), (last_t, last) = points[0], points[-1]
    slope = (last - first) // (last_t - first_t)
    offset = first - slope * first_t
    if (len(points) > 2 or not offset) and all(degree == slope * t + offset for t, degree in points):
        return f"{'' if slope == 1 else slope}t{f'{offset:+}' if offset else ''}"
    return ", ".join(str(degree) for _, degree in points)
