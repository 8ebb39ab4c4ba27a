"""What the three formats share: which claims to write, and at which sizes."""

from collections.abc import Iterable, Mapping

from sospf.kernel import Certificate, Claim, Expectation, Exponent, Hypothesis, InputError, Proof, Statement
from sospf.language import claim_facts
from sospf.runtime.results import CertifiedResult

type ExportSource = Certificate | Claim | CertifiedResult


def list_index_sets(statement: Statement) -> list[str]:
    families = [name for symbol in statement.symbols for name in symbol.sets]  # An Ẽ may declare some that go unused.
    return sorted({*families, *claim_facts.collect_index_sets([*statement.formulas, statement.goal])})


def collect_expectations(hypotheses: Iterable[Hypothesis]) -> list[Expectation]:
    return list(dict.fromkeys(hypothesis for hypothesis in hypotheses if isinstance(hypothesis, Expectation)))


def get_certificate(result: object) -> Certificate | None:
    """Return the certificate that `result` would save, or None if it is not a search result."""
    return result.get_evidence() if isinstance(result, CertifiedResult) else None


def select_claims(source: ExportSource, sizes: Mapping[str, int] | None = None) -> list[Claim]:
    """Return the claims of `source`. The kernel replays the proofs at the `sizes` of index sets and exponents."""
    content = get_certificate(source) or source
    if not isinstance(content, Certificate | Claim):
        raise InputError(f"there is nothing to export: this {type(source).__name__} is no certificate, and holds none")
    claims = list(content.claims) if isinstance(content, Certificate) else [content]
    if not sizes:
        return claims
    from sospf.tactics.instantiate import instantiate
    from sospf.tactics.specialization import specialize

    statements = [claim.statement for claim in claims if isinstance(claim, Proof)]
    sets = {name for statement in statements for name in list_index_sets(statement)}
    names = sorted(sets.union(*map(list_exponent_names, statements)))
    for name in sizes:
        if name not in names:
            raise InputError(
                f"the proofs here have no index set {name} to give a size to, and no such exponent "
                f"(theirs: {', '.join(names) or 'none'})"
            )

    def instantiate_proof(proof: Proof) -> Proof:
        powers = {name: sizes[name] for name in list_exponent_names(proof.statement) if name in sizes}
        if list_index_sets(proof.statement) and not sets.isdisjoint(sizes):
            return instantiate(proof, sizes, powers)
        return specialize(proof, powers) if powers else proof

    return [instantiate_proof(claim) if isinstance(claim, Proof) else claim for claim in claims]


def list_exponent_names(statement: Statement) -> list[str]:
    return [symbol.name for symbol in statement.symbols if isinstance(symbol, Exponent)]
