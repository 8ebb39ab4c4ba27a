"""Lemma 7 of Jia and Vempala, corrected: Â implies 𝒜, with 2t^t in (d′) and (g*) for (g′).

The two systems differ only in (d) and (g). Â is the very system that `sospf relax` lowers. Its equations 'for all v'
and 'for all M' stand for the equality of all coefficients.
"""

from sospf.clustering.systems import SOUGHT, system_a, system_a_hat
from sospf.kernel import Proof
from sospf.tactics import Lemma

from ..evidence import Role, evidence
from .sample import covariance_along


@evidence("jv.lemma7", Role.REPAIR, t=(1, 2, 4))
def implication(t: int) -> list[Proof]:
    """Â, with Q₁ and Q₂, implies (d) and (g*) of 𝒜."""
    A, A_hat = system_a(t), system_a_hat(t)
    lemma = Lemma(A_hat)
    variance = covariance_along(lemma, SOUGHT, A_hat)
    return [lemma.qed(A["d"], A_hat["d"], lemma.power(variance, t)), lemma.qed(A["g"], A_hat["g"])]
