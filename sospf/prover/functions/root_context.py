"""The facts about the root variables of a lifted statement, and about auxiliary roots that a proof introduces."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import combinations

from flint import fmpq_mat

from sospf.algebra.automorphisms import Renaming
from sospf.kernel import Formula, Polynomial, Statement, Symbol, Theorem, as_term, rules
from sospf.language.term_printer import normal_form_to_term

from ..proving.task import assume_polynomial
from ..proving.termwise import prove_termwise
from ..replay import assume_halves, rename_theorem
from ..symmetries import find_symmetries, rename_variables
from .derived_rules import derive_positive_root
from .discharge import discharge_by_facts
from .lifting import AuxiliaryRoot, LiftedProof, Lifting
from .samples import Samples

type StatementProver = Callable[[Statement], Theorem | None]

_MIN_REDUNDANCY_SAMPLES = 100
_MAX_COMPARED_INEQUALITIES = 24


class RootContext:
    """Derives facts under the hypotheses of `lifting`. `prove_condition` proves a polynomial statement.

    `definitions` maps each root variable to its radicand and order, innermost first.
    """

    def __init__(self, lifting: Lifting, prove_condition: StatementProver) -> None:
        self.lifting, self.statement, self._prove_statement = lifting, lifting.statement, prove_condition
        roots = {name: function for name, function in lifting.functions.items() if function.op == "root"}
        radicands = {name: lifting.lift_term(root.args[0]) for name, root in roots.items()}
        self.definitions = {name: (radicands[name].expanded, root.data) for name, root in roots.items()}
        self.constant_names = {name for name, root in roots.items() if not root.symbols}
        self.hypotheses = [h for h in self.statement.formulas if not h.difference.rational]
        self.nested_names = {symbol.name for radicand in radicands.values() for symbol in radicand.symbols}
        self._auxiliary: dict[str, AuxiliaryRoot] = {}
        self._variables: dict[tuple[Polynomial, int], str] = {}
        self._sign_proofs: dict[tuple[Polynomial, str], Theorem | None] = {}
        self._powers: dict[str, Theorem] = {}

    @cached_property
    def samples(self) -> Samples:
        return Samples(self.lifting, self.statement.formulas)

    @cached_property
    def symmetries(self) -> list[Renaming]:
        return find_symmetries(self.statement, self.definitions)

    @cached_property
    def inner_names(self) -> set[str]:
        """The variables that occur in a stated hypothesis or in a radicand."""
        return self.lifting.constrained_names | self.nested_names

    @cached_property
    def essential_hypotheses(self) -> list[Formula]:
        """`hypotheses` without the inequalities that, in weak form, seem to follow from the others.

        A linear one is a positive combination of two others. A nonlinear one excludes no sample of the others.
        """
        inequalities = [h for h in self.hypotheses if h.relation != "=" and h.polynomial.degree]
        linear = [
            h
            for h in inequalities
            if h.polynomial.degree == 1 and self.lifting.functions.keys().isdisjoint(h.polynomial.variables)
        ]
        linear = linear if len(linear) <= _MAX_COMPARED_INEQUALITIES else []
        redundant = [h for h in linear if _is_combination(h.polynomial, [g.polynomial for g in linear])]
        if nonlinear := [h for h in inequalities if h.polynomial.degree > 1]:
            samples = Samples(self.lifting, [h for h in self.statement.formulas if h not in nonlinear])
            if len(samples) >= _MIN_REDUNDANCY_SAMPLES:
                redundant += [h for h in nonlinear if not samples.has_violation(h.difference >= 0)]
        return [h for h in self.hypotheses if h not in redundant]

    def prove_sign(self, polynomial: Polynomial, relation: str) -> Theorem | None:
        """Prove `polynomial` `relation` 0. There is no search if it fails at a sample."""
        if (polynomial, relation) not in self._sign_proofs:
            condition = Statement(self.hypotheses, Formula(polynomial, relation, 0))
            theorem = prove_termwise(condition)
            if theorem is None and not self.samples.has_violation(condition.goal):
                theorem = self.prove_condition(condition)
            self._sign_proofs[polynomial, relation] = theorem
        return self._sign_proofs[polynomial, relation]

    def assume_positive(self, polynomial: Polynomial) -> Theorem:
        """Return `polynomial` > 0, which is an assumption unless it holds termwise."""
        theorem = prove_termwise(Statement(self.hypotheses, Formula(polynomial, ">", 0)))
        return theorem or assume_polynomial(polynomial, ">")

    def assume_hypothesis(self, hypothesis: Formula) -> Theorem:
        """Assume `hypothesis`. An equation in the variable of a function is assumed as two inequalities."""
        is_lifted = any(symbol.name in self.lifting.functions for symbol in hypothesis.free_symbols)
        return assume_halves(hypothesis) if is_lifted and hypothesis.relation == "=" else rules.assume(hypothesis)

    def split_equations(self, theorem: Theorem) -> Theorem:
        """Return `theorem` with the equations among its hypotheses assumed as in `assume_hypothesis`."""
        equations = [h for h in theorem.hypotheses if isinstance(h, Formula) and h.relation == "="]
        return discharge_by_facts(theorem, map(self.assume_hypothesis, equations))

    def prove_condition(self, condition: Statement) -> Theorem | None:
        theorem = self._prove_statement(condition)
        return theorem and self.split_equations(theorem)

    def add_root(self, root: AuxiliaryRoot) -> str:
        """Return a new variable for `root`."""
        self._auxiliary[name := self.lifting.create_name()] = root
        return name

    def get_root_variable(self, radicand: Polynomial, order: int, derive_premise: Callable[[], Theorem]) -> str:
        """Return the variable for a root, which is new unless an outer root of the goal has the same definition."""
        if (radicand, order) not in self._variables:
            outer = (x for x, key in self.definitions.items() if key == (radicand, order) and x not in self.inner_names)
            self._variables[radicand, order] = next(outer, None) or self.add_root(
                AuxiliaryRoot(radicand, order, derive_premise())
            )
        return self._variables[radicand, order]

    def get_definition(self, name: str) -> tuple[Polynomial, int]:
        return self.definitions[name] if name in self.definitions else self._auxiliary[name][:2]

    def derive_root_sign(self, name: str) -> Theorem:
        """Return r ≥ 0 for the root `name`, or r > 0 if that is a hypothesis."""
        root = as_term(Symbol(name))
        return rules.assume(root > 0 if (root > 0) in self.hypotheses else root >= 0)

    def derive_root_power(self, name: str) -> Theorem:
        if name not in self._powers:
            radicand, order = self.get_definition(name)
            self._powers[name] = assume_halves(as_term(Symbol(name)) ** order == normal_form_to_term(radicand))
        return self._powers[name]

    def derive_positive_root(self, name: str) -> Theorem:
        """Return r > 0 for the root `name`. It may assume that the radicand is positive."""
        if (sign := self.derive_root_sign(name)).conclusion.relation == ">":
            return sign
        radicand, order = self.get_definition(name)
        return derive_positive_root(self.assume_positive(radicand), sign, self.derive_root_power(name), order)

    def rename_theorem(self, theorem: Theorem, symmetry: Renaming) -> Theorem:
        """Apply `symmetry` to `theorem`, and to the radicands of its auxiliary roots."""
        return rename_theorem(theorem, self.extend_symmetry(symmetry, self._list_used_roots(theorem)))

    def extend_symmetry(self, symmetry: Renaming, names: Sequence[str]) -> Renaming:
        """Return `symmetry` with images for the auxiliary roots among `names`."""
        extended = dict(symmetry)
        for name in names:
            if (root := self._auxiliary.get(name)) and (image := rename_variables(root[0], symmetry)) != root[0]:
                extended[name] = self.get_root_variable(
                    image, root.order, partial(rename_theorem, root.premise, symmetry)
                )
        return extended

    def create_proof(self, theorem: Theorem) -> LiftedProof:
        return LiftedProof(theorem, {name: self._auxiliary[name] for name in self._list_used_roots(theorem)})

    def _list_used_roots(self, theorem: Theorem) -> list[str]:
        used = {symbol.name for formula in (theorem.conclusion, *theorem.hypotheses) for symbol in formula.free_symbols}
        return [name for name in self._auxiliary if name in used]


def _is_combination(target: Polynomial, polynomials: Sequence[Polynomial]) -> bool:
    """Return whether `target` is a combination with positive coefficients of two independent `polynomials`."""
    for pair in combinations(polynomials, 2):
        if target not in pair and (monomials := pair[0].terms.keys() | pair[1].terms.keys()) >= target.terms.keys():
            reduced, rank = fmpq_mat([[g.terms.get(m, 0) for g in (*pair, target)] for m in monomials]).rref()
            if rank == 2 and reduced[1, 1] and reduced[0, 2] > 0 and reduced[1, 2] > 0:
                return True
    return False
