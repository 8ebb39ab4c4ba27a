"""`derive_relaxation`, and the relaxation that it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sospf.compiler.moment_system import MomentSystem, MomentTensor
from sospf.kernel import (
    Certificate,
    Expectation,
    Formula,
    InputError,
    Proof,
    Statement,
    Substitution,
    Symbol,
    Term,
    iterate_subterms,
)
from sospf.language.system import System
from sospf.tactics.search import strip_quantifiers

from .bases import Splitter
from .completeness import prove_completeness
from .constraints import Constraint, ConstraintSelector
from .moments import MomentTable
from .monomials import create_entry, map_formula, rewrite_term
from .report import DerivationReport, build_report
from .soundness import SoundnessPlanner
from .system import SourceSystem

if TYPE_CHECKING:
    from sospf.compiler.moments.relaxation import MomentRelaxation


class DerivedRelaxation:
    """An SDP, for all sizes, in which the conclusion of a proof about a pseudo-expectation still holds.

    Attributes
    ----------
    constraints : dict of str to Formula
        The constraints by label, in the moment tensors, as the theorems state them.
    moment_system : MomentSystem
        The same constraints with the tensors as unknowns, and the moment that each tensor represents.
    soundness : Proof
        Any tensors that meet the constraints meet the conclusion, under the lemma's other hypotheses.
    completeness : list of Proof
        The moments of every pseudo-expectation of the system meet each constraint.
    report : DerivationReport
        The size of the SDP as formulas, and the proof step that costs most.
    """

    def __init__(
        self,
        constraints: Mapping[str, Formula],
        moment_system: MomentSystem,
        soundness: Proof,
        completeness: Sequence[Proof],
        report: DerivationReport,
        parameters: Sequence[Symbol],
    ) -> None:
        self.constraints, self.moment_system, self.report = dict(constraints), moment_system, report
        self.soundness, self.completeness, self._parameters = soundness, list(completeness), parameters

    @property
    def certificate(self) -> Certificate:
        """The soundness theorem, and then the completeness theorems."""
        return Certificate([self.soundness, *self.completeness])

    def instantiate(
        self, sizes: Mapping[str, int] | None = None, data: Mapping[str, Any] | None = None
    ) -> MomentRelaxation:
        """Build the SDP for one data set.

        Parameters
        ----------
        sizes : mapping of str to int, optional
            The size of each index set that the shapes in `data` do not determine.
        data : mapping of str to array_like, optional
            The value of each parameter of the system.

        Returns
        -------
        Relaxation

        Raises
        ------
        InputError
            If `data` lacks a parameter that the constraints need, or has a name that is no parameter of the system.
        """
        from sospf.compiler.moments.relaxation import relax_moments

        data, names = dict(data or {}), sorted({symbol.stem for symbol in self._parameters})
        needed = {symbol.stem for symbol in self.moment_system.system.symbols if symbol.parameter}
        if unknown := sorted(data.keys() - set(names)):
            raise InputError(
                f"{unknown[0]} is no parameter of the system, whose parameters are: {', '.join(names) or 'none'}"
            )
        if missing := sorted(needed - data.keys()):
            raise InputError(f"data has no value for {', '.join(missing)}")
        return relax_moments(self.moment_system, sizes, {name: data[name] for name in needed})

    def __repr__(self) -> str:
        return str(self.report)


def derive_relaxation(
    proof: Proof | Certificate, *, keep: Mapping[str, Proof] | Sequence[Proof] | Proof = ()
) -> DerivedRelaxation:
    """Derive the SDP that has just the constraints that `proof` uses.

    Parameters
    ----------
    proof : Proof or Certificate
        A proof with one `Expectation` among its hypotheses, or a certificate with exactly one such proof.
    keep : Proof, or a sequence or a mapping of them, optional
        Plain proofs of consequences of the system, to be constraints in place of the formulas that they follow from.
        Each is a step of `proof`, or concludes a formula of its system. The keys of a mapping are labels.

    Returns
    -------
    DerivedRelaxation

    Raises
    ------
    InputError
        If `proof` is not about exactly one pseudo-expectation, or does not use a proof in `keep`.
    """
    proof = _select_proof(proof)
    (expectation,) = _collect_expectations(proof)
    if not isinstance(expectation.degree, int):
        raise InputError(
            f"the degree of {expectation.name} has a symbolic exponent: choose its value with `specialize`"
        )
    proofs = [keep] if isinstance(keep, Proof) else keep
    kept = dict(proofs) if isinstance(proofs, Mapping) else {f"kept {k}": item for k, item in enumerate(proofs, 1)}
    statements = [item.statement for item in (proof, *kept.values()) if isinstance(item, Proof)]
    used_names = {expectation.name, *(symbol.stem for statement in statements for symbol in statement.symbols)}
    system = SourceSystem(expectation, kept, used_names)
    table = MomentTable(expectation.name, system.booleans, used_names)
    selector = ConstraintSelector(system.formulas, Splitter(system.known, system.booleans), table)
    planner = SoundnessPlanner(system, selector)
    plan = planner.plan_theorem(proof.theorem, Substitution())
    selector.assign_constraints(planner.demands)
    used_formulas = {i.formula for constraint in selector.constraints for i in constraint.generic.instances}
    for goal, name in system.kept_names.items():
        if goal not in used_formulas and goal not in expectation.system:
            raise InputError(f"the proof has no step under {expectation.name} that concludes keep[{name!r}]")

    given = [hypothesis for hypothesis in proof.statement.hypotheses if isinstance(hypothesis, Formula)]
    subterms = iterate_subterms(formula.difference for formula in (*given, proof.statement.goal))
    for body in (
        *(c.source.difference for c in selector.constraints),
        *(t.args[0] for t in subterms if t.op == "expect"),
    ):
        table.declare_moments(body)
    selector.add_free_constraints()
    goal = map_formula(proof.statement.goal, table.replace_expectations)
    theorem = table.restate_theorem(plan(), strip_quantifiers(goal))

    distinct: dict[Formula, Constraint] = {}
    for constraint in selector.constraints:
        if not constraint.is_trivial:
            distinct.setdefault(constraint.formula, constraint)
    constraints, equations = list(distinct.values()), [f for f in table.equations if f not in distinct]
    formulas = {_label_constraint(k, c, system): c.formula for k, c in enumerate(constraints, 1)}
    formulas |= {str(k): formula for k, formula in enumerate(equations, len(formulas) + 1)}
    factorizations = [h for item in system.factorizations.values() for h in item.hypotheses if h in theorem.hypotheses]
    hypotheses = [*(map_formula(formula, table.replace_expectations) for formula in given), *factorizations]
    soundness = Proof(Statement(dict.fromkeys([*hypotheses, *formulas.values()]), goal), theorem)
    moment_system = _build_moment_system(formulas, table, soundness)
    completeness = prove_completeness(system, table, constraints, equations)
    report = build_report(moment_system, formulas, constraints, selector, soundness, expectation)

    return DerivedRelaxation(formulas, moment_system, soundness, completeness, report, list(system.known))


def _collect_expectations(proof: Proof) -> list[Expectation]:
    return list(dict.fromkeys(h for h in proof.statement.hypotheses if isinstance(h, Expectation)))


def _select_proof(source: Proof | Certificate) -> Proof:
    if isinstance(source, Certificate):
        proofs = [claim for claim in source.claims if isinstance(claim, Proof) and _collect_expectations(claim)]
        if len(proofs) != 1:
            raise InputError(f"the certificate has {len(proofs)} proofs about a pseudo-expectation, and must have one")
        source = proofs[0]
    if not isinstance(source, Proof):
        raise InputError(f"proof must be a Proof, as lemma.qed returns, not a {type(source).__name__}")
    if (expectation_count := len(_collect_expectations(source))) != 1:
        raise InputError(f"proof must have one Expectation among its hypotheses, and has {expectation_count}")
    return source


def _label_constraint(number: int, constraint: Constraint, system: SourceSystem) -> str:
    names = [system.kept_names.get(instance.formula) for instance in constraint.generic.instances]
    return ", ".join([str(number), *filter(None, names)])


def _build_moment_system(formulas: Mapping[str, Formula], table: MomentTable, soundness: Proof) -> MomentSystem:
    """Return `formulas` with the moment tensors and the quantified symbols as indeterminates."""
    free = {symbol for formula in formulas.values() for symbol in formula.free_symbols}
    tensors = sorted(free & table.signatures.keys(), key=lambda tensor: (len(table.signatures[tensor]), tensor.name))
    bound = [symbol for formula in formulas.values() for symbol in formula.symbols]
    unknowns = {symbol: replace(symbol, parameter=False) for symbol in (*tensors, *bound)}

    def convert_term(term: Term) -> Term:
        return rewrite_term(
            term, lambda t: unknowns[t.data[0]][t.data[1]] if t.op == "symbol" and t.data[0] in unknowns else None
        )

    converted = {
        label: Formula(
            convert_term(f.left), f.relation, convert_term(f.right), f.indices, map(unknowns.__getitem__, f.symbols)
        )
        for label, f in formulas.items()
    }
    moments = [
        MomentTensor(convert_term(entry), table.build_monomial(entry), frozenset(table.list_diagonals(entry.data[0])))
        for entry in map(create_entry, tensors)
    ]
    return MomentSystem(System(converted), moments, soundness)
