"""The result of solving the relaxation of a moment system."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from sospf.compiler.relaxation_result import Outcome
from sospf.kernel import Certificate, InputError
from sospf.sdp.solvers.proximal_dual import Iterate

from .expectation import TensorExpectation


@dataclass
class MomentOutcome(Outcome):
    """An `Outcome` whose `expectation.tensors` holds the value of each unknown of `relaxation.moment_system`.

    `iterate` also has the slacks and the multipliers, in the order of `relaxation.lowering.problem.constraints`.
    `certified_expectation` is None until `certify` sets it to the certificate's moments, as floats.
    """

    expectation: TensorExpectation | None
    relaxation: Any = field(repr=False)  # The MomentRelaxation, whose module imports this one.
    iterate: Iterate | None = field(repr=False)
    certified_expectation: TensorExpectation | None = field(default=None, repr=False)

    def certify(self, timeout: float | None = 600) -> Certificate:
        """Find exact moments near `expectation` at which the kernel checks every constraint.

        Parameters
        ----------
        timeout : float or None
            Seconds for the numerical search. The kernel's check comes on top.

        Returns
        -------
        Certificate
            One `Instance`. For a derived relaxation, it states the lemma's conclusion for those moments.

        Raises
        ------
        InputError
            If the outcome has no expectation.
        ProofError
            If no exactly feasible moments are found.
        """
        if self.iterate is None:
            raise InputError(f"there are no moments to certify: the status is {self.status}")
        # The search needs the provers, which import this package.
        search = import_module("sospf.tactics.moment_certificate")
        certificate: Certificate
        certificate, tensors = search.certify_moments(self.relaxation, self.iterate, timeout)
        self.certified_expectation = TensorExpectation(self.relaxation.moment_system, tensors)
        return certificate
