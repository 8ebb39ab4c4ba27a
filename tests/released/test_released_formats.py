"""Certificates that a release wrote go on opening, whole. The files here are never changed or made again."""

import json
from pathlib import Path

import pytest

import sospf
from sospf import Certificate, ProofError

HERE = Path(__file__).parent
MOTZKIN = "x^4*y^2 + x^2*y^4 + 1 >= 3*x^2*y^2"


@pytest.mark.parametrize("path", sorted(HERE.glob("v*/*.json")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_claim_opens(path):
    stored = json.loads(path.read_text(encoding="utf-8"))["claims"]
    opened = json.loads(sospf.check(path).certificate.to_json())["claims"]
    assert [claim["kind"] for claim in opened] == [claim["kind"] for claim in stored]


@pytest.mark.parametrize("path", sorted(HERE.glob("v*/*.json")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_file_is_written_in_the_lowest_version_that_reads_it(path):
    document = json.loads(path.read_text(encoding="utf-8"))
    version = int(path.parent.name[1:])
    rewritten = Certificate.from_json(json.dumps(document | {"version": 2})).to_json()
    assert json.loads(rewritten)["version"] == document["version"] == version
    if version > 1:
        with pytest.raises(ProofError, match="version 1 has no"):
            Certificate.from_json(json.dumps(document | {"version": 1}))


def test_a_stored_proof_still_proves_its_own_goal_only():
    assert sospf.check(HERE / "v1/motzkin.json", goal=MOTZKIN)
    assert not sospf.check(HERE / "v1/motzkin.json", goal=MOTZKIN + " + 1")
    assert not sospf.check(HERE / "v1/motzkin-degree-6.json", goal=MOTZKIN)
