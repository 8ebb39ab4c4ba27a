"""`sospf audit`: its verdicts, and that they stand or fall with the certificates."""

import json
import shutil
import subprocess
import sys
from functools import partial

import pytest
from sospf.proofs.audit import audit
from sospf.proofs.evidence import HOME

from sospf.cli import audit as command
from sospf.cli.main import main

VERDICTS = {
    "proved": "jv.lemma5 jv.lemma14 jv.fact16 jv.fact18 jv.fact19 hopkins.lemma1 hopkins.fact1",
    "erratum": "jv.fact17 jv.definition8 jv.definition9",
    "needs-hypothesis": "jv.lemma6.2 jv.lemma15",
    "vacuous": "jv.theorem1.means jv.lemma6.1 jv.algorithm1",
    "refuted": "jv.lemma12 jv.lemma20.3 jv.lemma20.4",
    "undecided": "jv.lemma7 jv.theorem10 jv.lemma13",
    "out-of-scope": "jv.theorem1 jv.definition2 jv.definition3 jv.lemma4 jv.theorem11 hopkins.theorem",
}


@pytest.fixture(scope="module")
def full_report():
    """The JSON of a whole audit in a fresh process, and the modules that it loaded."""
    script = (
        "import sys; from sospf.cli.main import main; code = main(['audit', '--json']); "
        "print(*sys.modules, file=sys.stderr); sys.exit(code)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True, timeout=600)
    return json.loads(done.stdout), set(done.stderr.split())


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A copy of the evidence, which the command reads in place of the installed one."""
    copy = shutil.copytree(HOME, tmp_path / "proofs", ignore=shutil.ignore_patterns("*.py", "__pycache__"))
    monkeypatch.setattr(command, "audit", partial(audit, home=copy))
    return copy


def run_audit(capsys, *arguments):
    code = main(["audit", *arguments, "--json"])
    return code, json.loads(capsys.readouterr().out)


def test_verdicts(full_report):
    report, _ = full_report
    assert report["valid"] and not report["problems"]
    expected = {id_: verdict for verdict, ids in VERDICTS.items() for id_ in ids.split()}
    assert {row["id"]: row["verdict"] for row in report["statements"]} == expected


def test_every_number_of_the_paper_is_there(full_report):
    names = {row["id"].split(".")[1] for row in full_report[0]["statements"] if row["id"].startswith("jv.")}
    numbers = [int(name.lstrip("abcdefghijklmnopqrstuvwxyz")) for name in names - {"algorithm1"}]
    assert sorted(numbers) == list(range(1, 21))


def test_what_is_false_or_vacuous_has_a_repair_and_what_is_judged_has_evidence(full_report):
    for row in full_report[0]["statements"]:
        if row["verdict"] in ("refuted", "vacuous", "erratum", "needs-hypothesis"):
            assert row["repair"] and any(item["role"] == "repair" for item in row["evidence"]), row["id"]
        if row["verdict"] == "proved":
            assert row["repair"] is None and row["certificates"], row["id"]


def test_claimed_and_checked_degrees(full_report):
    degrees = {row["id"]: (row["claimed_degree"], row["checked_degree"]) for row in full_report[0]["statements"]}
    assert degrees["jv.fact16"] == ("t", "t")
    assert degrees["jv.lemma14"] == ("4t", "4")
    assert degrees["jv.lemma12"] == (None, "2t")


def test_checked_values_of_t(full_report):
    checked_t = {row["id"]: row["t"] for row in full_report[0]["statements"]}
    expected = {
        **dict.fromkeys(["jv.fact16", "jv.fact17", "jv.fact18", "hopkins.fact1", "hopkins.lemma1"], "all"),
        **dict.fromkeys(["jv.lemma20.3", "jv.lemma20.4", "jv.lemma6.1", "jv.lemma6.2"], "all"),
        "jv.lemma5": [1, 2],
        "jv.lemma12": [1, 3, 4],
        "jv.lemma14": "all",
        "jv.lemma13": None,
        "jv.theorem1": None,
    }
    assert {id_: checked_t[id_] for id_ in expected} == expected
    refuted_t = {row["id"]: row["refuted_t"] for row in full_report[0]["statements"] if row["refuted_t"]}
    # The printed constant of Lemma 12 is correct at t = 2.
    assert refuted_t == {"jv.lemma12": [4], "jv.lemma20.3": [1, 2, 4], "jv.lemma20.4": [1, 2, 4]}


def test_facts_16_to_19_and_lemmas_20_and_6_come_first(full_report):
    expected = ["fact16", "fact17", "fact18", "fact19", "lemma20.3", "lemma20.4", "lemma6.1", "lemma6.2"]
    assert [row["id"].removeprefix("jv.") for row in full_report[0]["statements"][:8]] == expected


def test_the_summary_of_definition8_names_the_transcription(full_report):
    (row,) = [row for row in full_report[0]["statements"] if row["id"] == "jv.definition8"]
    assert "transcription" in row["summary"]


@pytest.mark.parametrize(
    ("id_", "certificate"),
    [
        ("jv.fact17", "fact17_printed/first_form-t1"),
        ("jv.fact17", "fact17/first_form"),
        ("jv.fact17", "fact17/second_form"),
        ("jv.definition8", "lemma7/implication-t2"),
        ("jv.definition9", "definition9/by_monomials"),
        ("jv.lemma15", "lemma15/only_outliers-t1"),
        ("jv.lemma15", "lemma15/as_used"),
        ("jv.lemma6.2", "lemma6/covariances"),
        ("jv.lemma6.1", "ranges/means_trivial"),
        ("jv.algorithm1", "isotropy/means"),
    ],
)
def test_a_verdict_is_undecided_without_one_of_its_certificates(home, capsys, id_, certificate):
    (home / "certificates" / f"{certificate}.json").unlink()
    code, report = run_audit(capsys, id_)
    assert (code, report["statements"][0]["verdict"]) == (1, "undecided")


def test_t_is_null_if_a_proof_is_missing(home, capsys):
    (home / "certificates" / "lemma14" / "rows.json").unlink()
    assert run_audit(capsys, "jv.lemma14")[1]["statements"][0]["t"] is None


def test_checking_loads_no_solver_and_no_proof_script(full_report):
    _, modules = full_report
    assert not modules & {"numpy", "scipy", "sympy", "cvxpy", "clarabel", "scs", "sospf.prover", "sospf.tactics"}
    assert {name for name in modules if name.startswith("sospf.proofs.")} == {
        "sospf.proofs.audit",
        "sospf.proofs.evidence",
    }


def corrupt_number(directory):
    path = directory / "one_gaussian-t4.json"
    path.write_text(path.read_text(encoding="utf-8").replace('"35/3"', '"105"'), encoding="utf-8")


@pytest.mark.parametrize(
    ("damage", "expected_message"),
    [
        (lambda directory: (directory / "one_gaussian-t4.json").unlink(), "cannot read"),
        (lambda directory: (directory / "one_gaussian-t4.json").write_text("{"), "not JSON"),
        (corrupt_number, "the goal does not fail"),
        (
            lambda directory: shutil.copy(directory / "two_gaussians-t4.json", directory / "one_gaussian-t4.json"),
            "does not state",
        ),
        (
            lambda directory: shutil.copy(directory / "bound-t4.json", directory / "one_gaussian-t4.json"),
            "does not state",
        ),
    ],
)
def test_a_corrupt_counterexample_gives_the_verdict_undecided(home, capsys, damage, expected_message):
    damage(home / "certificates" / "lemma12")
    code, report = run_audit(capsys, "jv.lemma12")
    assert (code, report["valid"], report["statements"][0]["verdict"]) == (1, False, "undecided")
    assert any(line.startswith("lemma12/one_gaussian-t4") and expected_message in line for line in report["problems"])


def test_a_repair_is_reported_only_if_all_its_proofs_check(home, capsys):
    assert run_audit(capsys, "jv.lemma12")[1]["statements"][0]["repair"]
    directory = home / "certificates" / "lemma12"
    shutil.copy(directory / "bound-t3.json", directory / "bound-t4.json")
    code, report = run_audit(capsys, "jv.lemma12")
    assert (code, report["statements"][0]["verdict"], report["statements"][0]["repair"]) == (1, "refuted", None)


def test_a_missing_manifest_is_noticed(home, capsys):
    (home / "manifests" / "fact17_printed.json").unlink()
    code, report = run_audit(capsys, "jv.fact17")
    assert code == 1 and "fact17_printed/first_form-t1: no manifest lists it" in report["problems"]
    assert report["statements"][0]["verdict"] == "undecided"


def test_a_statement_whose_evidence_has_all_gone_is_noticed(home, capsys):
    (home / "manifests" / "lemma5.json").unlink()
    shutil.rmtree(home / "certificates" / "lemma5")
    code, report = run_audit(capsys, "jv.lemma5")
    assert (code, report["problems"]) == (1, ["jv.lemma5: no certificate decides it"])


def test_text_names_the_damage(home, capsys):
    (home / "certificates" / "lemma14" / "rows.json").unlink()
    assert main(["audit", "jv.lemma14"]) == 1
    out, err = capsys.readouterr()
    assert "undecided" in out and "3 of 4 certificates check" in out and "lemma14/rows: cannot read" in err


def test_one_statement_is_shown_with_its_hypotheses(capsys):
    assert main(["audit", "jv.lemma12"]) == 0
    out = capsys.readouterr().out
    assert out.startswith("Lemma 12 (jv.lemma12): refuted") and "w > 0" in out and "FALSE" in out


def test_the_overview_has_a_row_for_each_statement_and_fits_the_terminal(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    assert main(["audit"]) == 0
    lines = capsys.readouterr().out.splitlines()
    rows = [line.split()[:2] for line in lines]
    assert all([id_, verdict] in rows for verdict, ids in VERDICTS.items() for id_ in ids.split())
    assert max(map(len, lines)) <= 100
    assert " all " in next(line for line in lines if "jv.fact16" in line)


def test_ids_may_be_partial_and_a_wrong_one_is_bad_input(capsys):
    assert [row["id"] for row in run_audit(capsys, "Lemma14", "jv.lemma4")[1]["statements"]] == [
        "jv.lemma4",
        "jv.lemma14",
    ]
    code, report = run_audit(capsys, "jv.lema14")
    assert code == 2 and "did you mean jv.lemma14?" in report["error"]
