"""Replace the sums over some sets by new families, such as ⟨X_i − μ, v⟩ by u_i, which makes the SDP smaller."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import count

from sospf.kernel import Formula, Hypothesis, Index, Substitution, Symbol, Term, Theorem, rules
from sospf.kernel.terms import iterate_postorder
from sospf.prover.replay import collect_free_symbols, discharge_hypotheses
from sospf.prover.syntactic_bound import KnownFact, SignProver

from ..abstraction import Abstraction
from .premises import get_formula, list_generic_indices

_TRANSPARENT = ("polynomial", "symbol", "delta", "add", "mul", "power", "gram", "inverse")


class Generalization:
    """`goal` and `facts`, with a new family for each Ẽ[f] and each sum over one of `sets`.

    Linear relations among those terms are preserved, and their syntactic signs become facts.
    """

    def __init__(
        self, goal: Formula, facts: Sequence[KnownFact], sets: Collection[str], fixed: frozenset[Index]
    ) -> None:
        self._sets, self._original, self._abstraction = sets, goal, Abstraction()
        self._families: dict[str, Term] = {}  # by the name of a scalar of `_abstraction`, at its formal indices
        self._values: dict[Symbol, tuple[tuple[Index, ...], Term]] = {}
        self._proofs: dict[Formula, Theorem] = {}
        self._generalize_term = cache(self._compute_image)
        theorems = [fact if isinstance(fact, Theorem) else rules.assume(fact) for fact in facts]
        used_names = {symbol.stem for symbol in goal.difference.symbols.union(*map(collect_free_symbols, theorems))}
        self._names = (name for k in count(1) if (name := f"u{k}") not in used_names)
        formulas = [goal, *[get_formula(fact) for fact in facts if not get_formula(fact).symbols]]
        # Terms with fewer indices come first, so that none is expressed by terms with an index that it lacks.
        opaque = sorted(self._iterate_opaque_terms([f.difference for f in formulas]), key=lambda t: len(t.indices))
        self.is_trivial = not opaque
        self.facts: list[KnownFact] = []
        signs = SignProver([fact for fact in facts if isinstance(fact, Formula) or fact.conclusion.relation != "="])
        for term in opaque:
            self._generalize_term(term)
            if (sign := signs.derive_sign(term)) is not None:
                self._add_fact(rules.restate(sign, Formula(term, sign.conclusion.relation, 0)), fixed)
        for fact in facts:
            if not any(map(self._is_opaque, self._iterate_opaque_terms([get_formula(fact).difference]))):
                self.facts.append(fact)
            elif not get_formula(fact).symbols:
                self._add_fact(fact, fixed)
        self.goal = self._generalize_formula(goal, ())

    def restore_theorem(self, theorem: Theorem) -> Theorem:
        """Turn a proof of `goal` from `facts` into one of the original goal from the original facts."""
        substitution = Substitution(self._values)
        used = [formula for formula in self._proofs if formula in theorem.hypotheses]
        proofs: dict[Hypothesis, Theorem] = {substitution.apply_to_formula(f): self._proofs[f] for f in used}
        return rules.restate(discharge_hypotheses(theorem, substitution, proofs), self._original)

    def _add_fact(self, fact: KnownFact, fixed: frozenset[Index]) -> None:
        formula = self._generalize_formula(get_formula(fact), list_generic_indices(fact, fixed))
        if formula not in self._proofs:
            self._proofs[formula] = fact if isinstance(fact, Theorem) else rules.assume(fact)
            self.facts.append(formula)

    def _generalize_formula(self, formula: Formula, indices: Sequence[Index]) -> Formula:
        return Formula(
            self._generalize_term(formula.left), formula.relation, self._generalize_term(formula.right), indices
        )

    def _is_opaque(self, term: Term) -> bool:
        return term.data.set in self._sets if term.op == "sum" else term.op not in _TRANSPARENT

    def _iterate_opaque_terms(self, roots: Sequence[Term]) -> Iterator[Term]:
        return filter(
            self._is_opaque, iterate_postorder(roots, lambda term: () if self._is_opaque(term) else term.args)
        )

    def _compute_image(self, term: Term) -> Term:
        if not self._is_opaque(term):
            args = [self._generalize_term(arg) for arg in term.args]
            return (
                term
                if all(new is old for new, old in zip(args, term.args, strict=True))
                else Term(term.op, args, term.data)
            )
        actual = sorted(term.indices, key=lambda index: (index.set, index.name))
        formal = [
            Index(f"{i.set}_{sum(other.set == i.set for other in actual[:k])}", i.set) for k, i in enumerate(actual)
        ]
        generic = Substitution(indices=dict(zip(actual, formal, strict=True))).apply_to_term(term)
        linear = self._abstraction.abstract_term(generic)
        for name in linear.variables:
            if name not in self._families:
                self._families[name] = self._declare_family(self._abstraction.definitions[name])
        image = Substitution({Symbol(name): self._families[name] for name in linear.variables}).apply_to_term(
            Term("polynomial", (), linear)
        )
        if not image.indices <= generic.indices:
            image = self._declare_family(generic)
        return Substitution(indices=dict(zip(formal, actual, strict=True))).apply_to_term(image)

    def _declare_family(self, term: Term) -> Term:
        formal = tuple(sorted(term.indices))
        symbol = Symbol(next(self._names), tuple(index.set for index in formal), term.parametric)
        self._values[symbol] = formal, term
        return symbol[formal]
