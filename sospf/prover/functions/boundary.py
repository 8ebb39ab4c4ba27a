"""Removes assumptions f > 0 from a proof, by proving the goal on the faces of the feasible set where f is 0."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from sospf.kernel import Formula, Polynomial, Statement, Theorem, rules

from ..proving.task import assume_polynomial
from ..proving.termwise import prove_termwise
from ..replay import rename_theorem
from ..symmetries import rename_variables
from .derived_rules import derive_zero
from .discharge import discharge_by_facts
from .root_context import RootContext
from .samples import Samples

type FaceProver = Callable[[Sequence[Theorem]], Theorem | None]
type PositivityProver = Callable[[Sequence[Theorem]], Theorem | None]


class BoundaryCover:
    """Splits the feasible set of `context` on which of the inequalities `signs` are 0.

    `prove_face` proves the goal from further facts. Sign proofs within a case omit the hypothesis `normalization`,
    which makes the zeros of a form hard to find.
    """

    def __init__(
        self, context: RootContext, signs: Sequence[Theorem], normalization: Formula | None, prove_face: FaceProver
    ) -> None:
        self._context, self._signs, self._prove_face = context, signs, prove_face
        self._hypotheses = [h for h in context.hypotheses if h is not normalization]
        self._polynomials = [sign.conclusion.polynomial for sign in signs]
        self._faces: dict[frozenset[int], Theorem] = {}
        self._zero_cases: dict[Polynomial, Theorem] = {}
        self._samples: Samples | None = None

    def remove_assumptions(self, theorem: Theorem, provers: Mapping[Polynomial, PositivityProver]) -> Theorem | None:
        """Remove from `theorem` each strict hypothesis f > 0 that the statement lacks.

        `provers` may map f to a function that proves f > 0 from `signs`, of which some have become strict.
        """
        stated = set(self._context.statement.formulas)
        for hypothesis in theorem.hypotheses:
            if isinstance(hypothesis, Formula) and hypothesis.relation == ">" and hypothesis not in stated:
                f = hypothesis.polynomial
                if (zero_case := self._prove_zero_case(f, provers.get(f))) is None:
                    return None
                theorem = rules.cases(zero_case, theorem, -f)
        return theorem

    def _prove_zero_case(self, f: Polynomial, prove_positive: PositivityProver | None) -> Theorem | None:
        """Prove the goal, assuming -`f` ≥ 0."""
        for symmetry in self._context.symmetries:
            if (image := rename_variables(f, {new: old for old, new in symmetry.items()})) in self._zero_cases:
                return rename_theorem(self._zero_cases[image], symmetry)
        if theorem := self._split_signs(f, prove_positive, self._signs, frozenset()):
            self._zero_cases[f] = theorem
        return theorem

    def _split_signs(
        self, f: Polynomial, prove_positive: PositivityProver | None, signs: Sequence[Theorem], zeros: frozenset[int]
    ) -> Theorem | None:
        """Prove the goal from -`f` ≥ 0 and `signs`, of which those at the indices `zeros` are assumed to be 0."""
        vanishing = {name for k in zeros if (name := self._get_variable(k))}
        names = {name for monomial in f.terms if vanishing.isdisjoint(monomial) for name in monomial}
        if all(not vanishing.isdisjoint(monomial) for monomial in f.terms):
            return self._get_face(zeros)
        if positive := (prove_positive or partial(self._prove_positive, f, zeros))(signs):
            return rules.absurd(rules.add(positive, assume_polynomial(-f, ">=")), self._context.statement.goal)
        undecided = [k for k, sign in enumerate(signs) if sign.conclusion.relation != ">" and k not in zeros]
        relevant = (k for k in undecided if prove_positive or names.intersection(self._polynomials[k].variables))
        if (index := next(relevant, None)) is None:
            return self._get_face(zeros) if zeros else None
        g = self._polynomials[index]
        strict = [*signs[:index], assume_polynomial(g, ">"), *signs[index + 1 :]]
        if (first := self._split_signs(f, prove_positive, signs, zeros | {index})) is None:
            return None
        second = self._split_signs(f, prove_positive, strict, zeros)
        return second and rules.cases(first, second, -g)

    def _get_variable(self, index: int) -> str | None:
        """Return the variable of the sign at `index` if that is a power of one variable."""
        g = self._polynomials[index]
        return g.variables[0] if len(g.terms) == len(g.variables) == 1 else None

    def _derive_zero(self, index: int) -> Theorem:
        """Return the equation that holds where the sign at `index` is 0."""
        sign, nonpositive = self._signs[index], assume_polynomial(-self._polynomials[index], ">=")
        if sign.rule == "square":
            return derive_zero(nonpositive, sign.arguments[0], 2)
        return rules.antisymmetry(sign, nonpositive)

    def _prove_positive(self, f: Polynomial, zeros: frozenset[int], signs: Sequence[Theorem]) -> Theorem | None:
        cases = [sign.conclusion for sign, original in zip(signs, self._signs, strict=True) if sign is not original]
        goal = Formula(f, ">", 0)
        if theorem := prove_termwise(Statement([*self._hypotheses, *cases], goal)):
            return theorem
        # The signs do not locate the zeros of a form with negative terms, but the normalization may exclude them.
        is_first_call = not cases and not zeros
        if (
            is_first_call
            and not prove_termwise(Statement(self._hypotheses, Formula(f, ">=", 0)))
            and (theorem := self._context.prove_sign(f, ">"))
        ):
            return theorem
        if self._samples is None:
            self._samples = Samples(self._context.lifting, self._hypotheses)
        if self._samples.has_violation(goal, [*cases, *(Formula(self._polynomials[k], "=", 0) for k in zeros)]):
            return None
        equations = [self._derive_zero(index) for index in sorted(zeros)]
        cases += [equation.conclusion for equation in equations]
        theorem = self._context.prove_condition(Statement([*self._hypotheses, *cases], goal))
        return theorem and discharge_by_facts(theorem, equations)

    def _get_face(self, zeros: frozenset[int]) -> Theorem | None:
        """Return the goal where the signs at `zeros` are 0, from a face that contains this one up to symmetry."""
        if zeros not in self._faces:
            polynomials = {self._polynomials[index] for index in zeros}
            images = (
                rename_theorem(theorem, symmetry)
                for face, theorem in self._faces.items()
                for symmetry in self._context.symmetries
                if all(rename_variables(self._polynomials[index], symmetry) in polynomials for index in face)
            )
            if (proof := next(images, None) or self._prove_face(list(map(self._derive_zero, sorted(zeros))))) is None:
                return None
            self._faces[zeros] = proof
        return self._faces[zeros]
