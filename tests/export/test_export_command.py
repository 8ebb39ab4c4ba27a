import json

import pytest

from sospf.cli.main import main
from sospf.kernel import Certificate


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, flat_proofs, cauchy_schwarz, other_claims):
    monkeypatch.chdir(tmp_path)
    square = Certificate([flat_proofs["equation"]]).to_json()
    (tmp_path / "c.json").write_text(square, encoding="utf-8")
    (tmp_path / "forged.json").write_text(square.replace('"data":3', '"data":4'), encoding="utf-8")
    mixed = Certificate([other_claims["no proof"], cauchy_schwarz])
    (tmp_path / "mixed.json").write_text(mixed.to_json(), encoding="utf-8")


@pytest.mark.parametrize(
    ("target", "suffix", "mark"),
    [("lean", "lean", "theorem claim"), ("latex", "tex", r"\begin{lemma}"), ("html", "html", "<!DOCTYPE html>")],
)
def test_each_format_by_option_by_suffix_and_to_standard_output(tmp_path, capsys, target, suffix, mark):
    assert main(["export", "c.json", "--to", target]) == 0
    text = capsys.readouterr().out
    assert mark in text
    assert main(["export", "c.json", "-o", f"out.{suffix}", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {"format": target, "output": f"out.{suffix}", "text": None}
    assert (tmp_path / f"out.{suffix}").read_text(encoding="utf-8") == text


def test_one_claim_at_a_size(capsys):
    assert main(["export", "mixed.json", "--to", "lean", "--claim", "2", "--size", "n=2"]) == 0
    assert "(p₀ p₁ x₀ x₁ : K)" in capsys.readouterr().out


def test_a_certificate_that_does_not_check_is_not_exported(tmp_path):
    assert main(["export", "forged.json", "-o", "out.tex"]) == 1
    assert not (tmp_path / "out.tex").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("c.json", "choose a format"),
        ("--to html", "name one certificate"),
        ("c.json --audit", "name one certificate"),
        ("--audit --to lean", "only HTML"),
        ("absent.json --to lean", "absent.json"),
        ("c.json --to lean -o c.json", "overwritten"),
        ("c.json --to lean --claim 2", "contains 1"),
        ("c.json --to lean --size n", "such as n=3"),
        ("c.json --to lean --size n=2", "no index set n"),
        ("mixed.json --to lean --size n=2", "claim 1"),
        ("mixed.json --to lean --claim 2 --size n=2 --size n=3", "two sizes"),
        ("mixed.json --to lean --claim 2 --size n=99999999", "limit"),
    ],
)
def test_bad_input_names_its_cause(capsys, arguments, cause):
    assert main(["export", *arguments.split()]) == 2
    assert cause in capsys.readouterr().err
