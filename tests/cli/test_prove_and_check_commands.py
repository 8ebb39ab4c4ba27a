"""`sospf prove` and `sospf check`, as a shell sees them."""

import json
import os
import signal
import subprocess
import sys
from itertools import combinations

import pytest

import sospf
from sospf.cli.main import COMMANDS, main
from sospf.kernel import Proof, rules
from sospf.language.inputs import read_statement, read_term
from sospf.prover import api
from sospf.runtime.files import write_atomically
from sospf.sdp import isolation

DISC = ["x + y <= 3/2", "--given", "x^2 + y^2 <= 1"]
# True, as the largest cut of a complete graph, but only at a degree far beyond reach.
CUT = " + ".join(f"(p{i} - p{j})^2" for i, j in combinations(range(25), 2)) + " <= 156"
BOOLEANS = ", ".join(f"p{i}^2 = p{i}" for i in range(25))


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        code = main(arguments)
        out, err = capsys.readouterr()
        return code, json.loads(out) if "--json" in arguments else out, err

    return run


def test_the_three_answers(run):
    code, answer, err = run("prove", *DISC, "--json")
    assert (code, answer["status"], answer["degree"], answer["counterexample"], err) == (0, "proved", 2, None, "")
    code, answer, _ = run("prove", "(2*x + 3)^2 > 0", "--json")
    assert (code, answer["status"], answer["counterexample"]) == (1, "refuted", {"x": "-3/2"})
    code, answer, _ = run("prove", "x^4*y^2 + x^2*y^4 + 1 >= 3*x^2*y^2", "--degree", "6", "--json")
    assert (code, answer["status"], answer["no_proof_at_degree"]) == (3, "unknown", 6)


def test_a_proof_is_shown_as_an_identity(run):
    assert "x^2 + y^2 - 2*x*y = (x - y)^2" in run("prove", "x^2 + y^2 >= 2*x*y")[1]


@pytest.mark.parametrize(
    "arguments",
    [["-x^2<=0"], ["x<=0", "--given", "-x>=0"], ["--given=-v>=0", "-v>=-1", "-v"], ["-1<0"], ["--", "-o^2<=0"]],
)
def test_a_formula_may_begin_with_a_minus(run, arguments):
    assert run("prove", *arguments)[0] == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["prove", "x +"], "column 4"),
        (["prove", "missing.sos"], "cannot read missing.sos"),
        (["prove", "x", ">=", "0"], "in quotes"),
        (["prove", "x^2 >= 0", "--timeout", "-1"], "positive number"),
        (["prove", "x^2 >= 0", "-o", "nowhere/proof.json"], "no such directory"),
        (["prove", "1/x > 0", "--degree", "2"], "cannot divide"),
        (["prove", "x^2 >= 0", "--fast"], "unrecognized"),
        (["check", "."], "contains no .json"),
        (["check", "a.json", "--given", "x >= 0"], "no goal"),
        (["check", "a.json", "--goal", "x >= 5", "--goal", "x^2 >= 0"], "more than once"),
        (["proof"], "invalid choice"),
    ],
)
def test_bad_input_exits_2_with_the_cause(run, arguments, cause):
    code, answer, err = run(*arguments, "--json")
    assert code == 2 and cause in err and cause in answer["error"]


def test_check_demands_the_callers_statement(run):
    assert run("prove", *DISC, "-o", "disc.json")[0] == 0
    code, answer, _ = run("check", "disc.json", "--goal", *DISC, "--json")
    assert (code, answer["valid"]) == (0, True) and "x + y <= 3/2" in answer["results"][0]["statement"]
    code, out, _ = run("check", "disc.json", "--goal", DISC[0])
    assert code == 1 and "assumes x^2 + y^2 <= 1" in out
    assert run("check", "disc.json", "--goal", "x + y <= 1", *DISC[1:])[0] == 1


def test_a_counterexample_is_no_proof(run):
    assert run("prove", "x^2 >= x", "-o", "false.json")[0] == 1
    code, out, _ = run("check", "false.json")
    assert code == 0 and "FALSE" in out
    assert run("check", "false.json", "--goal", "x^2 >= x")[0] == 1


def test_check_names_the_failing_step_in_a_folder(run, tmp_path):
    (tmp_path / "all").mkdir()
    run("prove", *DISC, "-o", "all/good.json")
    (tmp_path / "all/bad.json").write_text((tmp_path / "all/good.json").read_text().replace('"3/2"', '"1"'))
    code, answer, _ = run("check", "all", "--json")
    assert (code, answer["valid"], [entry["valid"] for entry in answer["results"]]) == (1, False, [False, True])
    assert answer["results"][0]["error"].startswith("step ")


def test_a_folder_may_hold_other_json_but_no_damaged_certificate(run, tmp_path):
    (tmp_path / "settings.json").write_text('{"colour": "red"}')
    assert run("check", ".")[0] == 2
    run("prove", *DISC, "-o", "good.json")
    code, answer, _ = run("check", ".", "--json")
    assert (code, answer["skipped"]) == (0, ["settings.json"])
    assert run("check", "good.json", "settings.json")[0] == 2
    good = (tmp_path / "good.json").read_text()
    for damaged in (good[:-9], good.replace("sospf-certificate", "other")):
        (tmp_path / "damaged.json").write_text(damaged)
        assert run("check", ".")[0] == 2


def test_many_files(run, tmp_path):
    (tmp_path / "lemmas").mkdir()
    for name, text in {"a": "given x >= 0\nprove x^3 >= 0", "b": "prove x^3 >= 0", "c": "prove x^3 >="}.items():
        (tmp_path / "lemmas" / f"{name}.sos").write_text(text)
    code, answer, _ = run("prove", "lemmas", "-o", "out", "-j", "1", "--json")
    assert (code, [entry["status"] for entry in answer["results"]]) == (2, ["proved", "refuted", "error"])
    assert run("check", "out/a.json", "--goal", "lemmas/a.sos")[0] == 0
    assert run("prove", "lemmas/a.sos", "lemmas/b.sos")[0] == 1


def test_numbers_of_5000_digits(run):
    long = "1" + "0" * 4999 + "7"
    assert run("prove", f"x^2 + {long} >= 0", "-o", "long.json")[0] == 0
    assert long in run("check", "long.json")[1]
    assert long in run("check", "long.json", "--json")[1]["results"][0]["statement"]
    assert run("prove", "x < 0", "--given", f"3*x = {long}", "--json")[1]["counterexample"] == {"x": f"{long}/3"}
    assert long in repr(sospf.prove("x < 0", f"3*x = {long}", timeout=300))


def test_a_timeout_is_unknown_and_leaves_the_prover_usable(run):
    code, answer, _ = run("prove", CUT, "--given", BOOLEANS, "--timeout", "0.3", "--json")
    assert (code, answer["status"]) == (3, "unknown") and any("out of time" in note for note in answer["notes"])
    assert run("prove", *DISC)[0] == 0


def test_a_worker_that_dies_is_unknown():
    def kill_worker(_):
        for worker in isolation._workers - set(isolation._idle):
            os.kill(worker.pids[0], signal.SIGKILL)

    result = api.prove(CUT, BOOLEANS, timeout=300, log=kill_worker)
    assert result.status == "unknown" and "was aborted" in repr(result)
    assert api.prove("x^2 >= 0", timeout=300)


def test_ctrl_c_ends_the_command_without_a_traceback():
    command = [sys.executable, "-m", "sospf", "prove", CUT, "--given", BOOLEANS, "-v", "--timeout", "600"]
    restore = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=restore) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=120)[1].endswith("sospf: interrupted\n")
    assert process.returncode == 130


def test_a_fault_of_ours_does_not_exit_as_refuted(run, monkeypatch):
    monkeypatch.setattr(api, "search_in_worker", lambda *_: (api.SearchReport(sospf.Certificate([true]).to_json()), 0))
    true = Proof(read_statement("x^2 >= 0"), rules.square(read_term("x")))
    code, _, err = run("prove", "x^2 >= 1")
    assert code == 70 and "the kernel rejects" in err


def test_help_and_version(capsys):
    for arguments, expected in [
        (["--version"], sospf.__version__),
        *(([name, "--help"], "example") for name in COMMANDS),
    ]:
        with pytest.raises(SystemExit, match="0"):
            main(arguments)
        assert expected in capsys.readouterr().out.lower()


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    write_atomically(tmp_path / "kept", "old")
    monkeypatch.setattr("pathlib.Path.replace", fail)
    with pytest.raises(OSError, match="kept"):
        write_atomically(tmp_path / "kept", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_check_counts_each_kind_of_claim(run):
    run("prove", *DISC, "-o", "disc.json")
    run("prove", "x^2 >= x", "-o", "false.json")
    assert run("check", ".")[1].endswith("checked 2 files: 1 proof, 1 counterexample\n")
    assert run("check", ".", "--json")[1]["counts"] == {"proof": 1, "counterexample": 1, "no-proof": 0, "unbounded": 0}
    assert run("check", ".", "--goal", *DISC)[1].endswith("checked 2 files: 1 proof, 1 invalid file\n")


@pytest.mark.parametrize(
    ("goal", "given", "is_clashing"),
    [
        ("0 >= 1", "x >= 1, x <= 0", True),
        ("s <= c", "c > 0, s^2 <= c*s", False),
    ],
)
def test_check_repeats_the_warning_about_clashing_hypotheses(run, goal, given, is_clashing):
    assert ("hypotheses clash" in run("prove", goal, "--given", given, "-o", "proof.json")[1]) == is_clashing
    assert ("hypotheses clash" in run("check", "proof.json")[1]) == is_clashing
    assert bool(run("check", "proof.json", "--json")[1]["results"][0]["notes"]) == is_clashing
