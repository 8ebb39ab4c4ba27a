"""Abstract terms to polynomials in new scalars, each of which represents a sum or another opaque subterm."""

from collections.abc import Iterable
from functools import cache
from itertools import chain, count

from sospf.kernel import Formula, Monomial, Polynomial, Substitution, Symbol, Term, as_term
from sospf.language.term_printer import normal_form_to_term


class Abstraction:
    """Treats sums, entries, 1/d, Ẽ[f] and the terms in `opaque` as scalars, preserving linear relations among them.

    If `use_atoms` is true, terms are normalized first, and the atoms of the normal form are opaque.
    """

    def __init__(self, use_atoms: bool = False, opaque: Iterable[Term] = ()) -> None:
        self.use_atoms, self.opaque = use_atoms, list(opaque)
        self.definitions: dict[str, Term] = {}
        self.dependent: list[Term] = []  # opaque terms that are linear in earlier ones
        self.abstract_term = cache(self._compute_image)
        self._abstract_atom = cache(lambda atom: self._abstract_opaque_term(_atom_to_term(atom)))
        # Normal forms in echelon form, by pivot, each with its image.
        one = Polynomial.from_constant(1)
        self._span: dict[Monomial, tuple[Polynomial, Polynomial]] = {(): (one, one)}
        for term in self.opaque:
            self.abstract_term(term)

    def abstract_formula(self, formula: Formula) -> Formula:
        return Formula(self.abstract_term(formula.difference), formula.relation, 0)

    def concretize_polynomial(self, polynomial: Polynomial) -> Term:
        """Return `polynomial` with each new scalar replaced by its definition."""
        return self.build_substitution().apply_to_term(as_term(polynomial))

    def build_substitution(self) -> Substitution:
        """Map the new scalars to their definitions. A scalar indeterminate that kept its name is omitted."""
        renamed = [x for x, term in self.definitions.items() if term.expanded != Polynomial.from_variable(x)]
        return Substitution({Symbol(x): self.definitions[x] for x in renamed})

    def _compute_image(self, term: Term) -> Polynomial:
        if any(term.symbols == hidden.symbols and term.expanded == hidden.expanded for hidden in self.opaque):
            return self._abstract_opaque_term(term)
        if self.use_atoms or term.op == "polynomial":
            return term.expanded.substitute({atom: self._abstract_atom(atom) for atom in term.expanded.variables})
        if term.op in ("add", "mul", "power", "gram"):
            return Term(term.op, [as_term(self.abstract_term(part)) for part in term.args], term.data).expanded
        return self._abstract_opaque_term(term)

    def _abstract_opaque_term(self, term: Term) -> Polynomial:
        remainder, image = term.expanded, Polynomial({})
        for pivot, (element, element_image) in self._span.items():
            if pivot in remainder.terms:
                ratio = remainder.terms[pivot] / element.terms[pivot]
                remainder, image = remainder - element * ratio, image + element_image * ratio
        if not remainder:
            if len(image.terms) > 1:
                self.dependent.append(term)
            return image
        scalar_names = [s.name for s in term.symbols if term.expanded == Polynomial.from_variable(s.name)]
        name = next(name for name in chain(scalar_names, (f"u{k}" for k in count(1))) if name not in self.definitions)
        self.definitions[name] = term
        self._span[max(remainder.terms)] = remainder, Polynomial.from_variable(name) - image
        return Polynomial.from_variable(name)


def _atom_to_term(atom: str) -> Term:
    term = normal_form_to_term(Polynomial.from_variable(atom))
    while term.op in ("add", "mul"):  # the sum of one product, of 1 and the atom
        term = term.args[-1]
    return term
