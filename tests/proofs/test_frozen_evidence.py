"""The frozen certificates are those of the scripts, and their Gram matrices can be found again."""

import json

import pytest
from sospf.proofs import resolve as resolving
from sospf.proofs.audit import audit
from sospf.proofs.evidence import HOME
from sospf.proofs.freeze import build_certificate, build_manifest_entry, collect_evidence, find_modules, freeze

from sospf.cli.main import main
from sospf.kernel import Certificate, Proof
from sospf.prover.search_report import SearchReport

MODULES = [name for name in find_modules() if collect_evidence(name)]


@pytest.mark.parametrize("name", MODULES)
def test_the_manifest_records_what_the_scripts_state(name):
    """The audit holds each certificate to its manifest, so this ties it to its script."""
    frozen = json.loads((HOME / "manifests" / f"{name}.json").read_text(encoding="utf-8"))
    assert [build_manifest_entry(item, build_certificate(item)) for item in collect_evidence(name)] == frozen, (
        f"refreeze {name}"
    )


def test_every_manifest_has_a_script():
    assert {path.stem for path in HOME.glob("manifests/*.json")} == set(MODULES)


def test_freezing_replaces_a_module_s_certificates(tmp_path):
    items = collect_evidence("lemma14")
    freeze("lemma14", items, tmp_path)
    freeze("lemma14", items[:1], tmp_path)
    (path,) = tmp_path.glob("certificates/lemma14/*")
    assert len(Certificate.from_json(path.read_text(encoding="utf-8")).claims) == 3


def collect_gram_matrices(proof):
    return {step.arguments[1] for step in proof.theorem.steps() if step.rule == "gram"}


@pytest.mark.parametrize("id_", ["jv.fact17", "jv.lemma20.3"])
def test_gram_leaves_are_found_again_at_the_smallest_t(id_):
    exhibits = [item for item in audit([id_]).exhibits if max(item.parameters.values(), default=0) <= 2]
    leaves = 0
    for proof in [proof for exhibit in exhibits for proof in exhibit.proofs]:
        resolved, count = resolving.resolve_proof(proof)
        assert isinstance(resolved, Proof) and resolved.statement is proof.statement
        assert (resolved.theorem.plain, resolved.theorem.degree) == (proof.theorem.plain, proof.theorem.degree)
        assert not collect_gram_matrices(resolved) & collect_gram_matrices(proof)
        leaves += count
    assert leaves


@pytest.mark.parametrize(
    ("id_", "function", "failure", "message"),
    [
        ("jv.fact17", "find_proof", None, "finds no Gram matrix"),
        ("jv.fact19", "decide_lemma", SearchReport(), "finds no proof"),
    ],
)
def test_resolve_fails_when_the_search_does(monkeypatch, capsys, id_, function, failure, message):
    assert main(["audit", id_, "--resolve"]) == 0
    assert "found again" in capsys.readouterr().out
    resolving._prove_nonnegative.cache_clear()
    monkeypatch.setattr(resolving, function, lambda *arguments: failure)
    assert main(["audit", id_, "--resolve"]) == 1
    assert message in capsys.readouterr().err
