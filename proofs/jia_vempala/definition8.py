"""Our transcription of Definition 8 has 2t in (d′) where Definition 2 has 2t^t, so Â rejects solutions of 𝒜."""

from sospf.clustering.systems import SOUGHT, v
from sospf.kernel import Counterexample, Statement
from sospf.language.tensors import for_all
from sospf.tactics.instantiate import counterexample

from ..evidence import Role, evidence
from .printed import build_sought_system, compute_selection_values


@evidence("jv.definition8", Role.ERRATUM, t=(2, 4))
def constant(t: int) -> Counterexample:
    """X = (−1, −1, −1, −1, −1, 5) solves 𝒜, and leaves ‖Q₁v^⊗t‖² in (d′) a negative value to take."""
    room_for_q1 = for_all(v, SOUGHT.moment(v, 2 * t) <= 2 * t * SOUGHT.moment(v, 2) ** t)
    values = compute_selection_values([-1, -1, -1, -1, -1, 5], range(6)) | {"v": [1]}
    return counterexample(Statement(build_sought_system(t), room_for_q1), {"n": 6, "d": 1}, values)
