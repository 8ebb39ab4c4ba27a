"""Replaces a nonnegative variable a by aⁿ where a root of a monomial occurs, so that √(a·b) becomes a·b."""

from math import gcd, lcm

from flint import fmpq

from sospf.kernel import Formula, Polynomial, Statement, Substitution, Symbol, Theorem, as_term, rules

from ..replay import assume_halves
from .derived_rules import derive_positive_root, derive_power_comparison, reduce_by_definitions
from .lifting import AuxiliaryRoot, LiftedProof, Lifting


class PowerSubstitution:
    """`lifting` is `original` after the substitution. `orders` maps each replaced variable to n, and may be empty."""

    def __init__(self, original: Lifting) -> None:
        self._statement = statement = original.statement
        variables = {
            Polynomial.from_variable(s.name): s.name for s in statement.symbols if s.name not in original.functions
        }
        self._signs = {
            variables[h.polynomial]: h for h in statement.formulas if h.relation != "=" and h.polynomial in variables
        }
        self.orders: dict[str, int] = {}
        # A quotient would become another atom of the normal form, which no rule relates to the first.
        if not any(formula.difference.rational for formula in (statement.goal, *statement.formulas)):
            for root in (function for function in original.functions.values() if function.op == "root"):
                radicand = original.lift_term(root.args[0]).expanded
                if len(radicand.terms) == 1 and self._signs.keys() >= set(radicand.variables):
                    self.orders |= {name: lcm(self.orders.get(name, 1), root.data) for name in radicand.variables}
        powers = Substitution({Symbol(name): as_term(Symbol(name)) ** order for name, order in self.orders.items()})
        kept = [self._signs[name] for name in self.orders]
        self._images = [h if h in kept else powers.apply_to_formula(h) for h in statement.formulas]
        self._facts = [
            rules.assume(new) if old is new else self._derive_root_comparison(new)
            for old, new in zip(statement.formulas, self._images, strict=True)
        ]
        substituted = Statement([fact.conclusion for fact in self._facts], powers.apply_to_formula(statement.goal))
        self.lifting = original.substitute_variables(powers, substituted)

    def _derive_root_comparison(self, hypothesis: Formula) -> Theorem:
        """From a weak `hypothesis` uⁿ ≥ vⁿ or uⁿ = vⁿ in nonnegative monomials, u ≥ v or u = v. Else just assume it."""
        fact, f = rules.assume(hypothesis), hypothesis.polynomial
        if len(f.terms) != 2 or hypothesis.relation == ">" or not self._signs.keys() >= set(f.variables):
            return fact
        (smaller, low), (larger, high) = sorted(f.terms.items(), key=lambda term: term[1])
        order = gcd(*[monomial.count(name) for monomial in f.terms for name in monomial])
        if low > 0 or high < 0 or order < 2:
            return fact
        ratio = -low / high
        if (root := fmpq(ratio.p.root(order), ratio.q.root(order))) ** order != ratio:
            return fact
        left, right = (
            rules.multiply(rules.number(value), *[rules.assume(self._signs[name]) for name in monomial[::order]])
            for value, monomial in ((1, larger), (root, smaller))
        )
        theorem = derive_power_comparison(rules.multiply(rules.number(1 / high), fact), left, right, order)
        return rules.restate(theorem, Formula(theorem.conclusion.polynomial, hypothesis.relation, 0))

    def restore_proof(self, proof: LiftedProof) -> LiftedProof:
        """Convert `proof`, which is for the statement of `lifting`, to a proof of the original one."""
        names = {name: self.lifting.create_name() for name in self.orders}
        substitution = Substitution({Symbol(old): Symbol(new) for old, new in names.items()})
        roots = {
            new: AuxiliaryRoot(Polynomial.from_variable(old), self.orders[old], rules.assume(self._signs[old]))
            for old, new in names.items()
        }
        facts, definitions = list[Theorem](), list[Theorem]()
        for name, (radicand, order, premise) in roots.items():
            definitions.append(assume_halves(as_term(Symbol(name)) ** order == radicand))
            if premise.conclusion.relation == ">":
                facts.append(
                    derive_positive_root(premise, rules.assume(as_term(Symbol(name)) >= 0), definitions[-1], order)
                )

        def derive_difference(formula: Formula) -> Theorem:
            """Prove that `formula` at the roots, minus the original formula, is 0."""
            return reduce_by_definitions(substitution.apply_to_formula(formula).polynomial, definitions)[1]

        for old, new in zip(self._statement.formulas, self._images, strict=True):
            if old is not new:
                facts.append(rules.add(rules.assume(old), derive_difference(new)))
        proof = proof.discharge_hypotheses(self._facts).substitute_variables(substitution).discharge_hypotheses(facts)
        theorem = rules.add(proof.theorem, rules.scale(derive_difference(self.lifting.statement.goal), -1))
        return LiftedProof(rules.restate(theorem, self._statement.goal), {**roots, **proof.roots})
