"""Kernel terms as values of `Expr`, the type of expressions that rules.lean defines."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from flint import fmpq

from sospf.kernel import Atom, Expectation, Formula, Monomial, Polynomial, Symbol, Term

RELATIONS = {">=": ".ge", ">": ".gt", "=": ".eq"}

# Longer expressions get a name, so that one that is shared is written, and evaluated, once.
_INLINE_LENGTH = 70
# No variable or atom of the kernel begins like this.
_ELEMENT = " "
# A Gram matrix of this side or more is expanded, and in a theorem of its own: Lean keeps all that one computes.
LARGE_GRAM = 20


def is_structural(term: Term) -> bool:
    """Whether its expression is made from those of its arguments, and not from its normal form."""
    if term.op == "gram":
        return len(term.args) < LARGE_GRAM and any(element.op != "polynomial" for element in term.args)
    return term.op in ("add", "mul", "power") and bool(term.args)


def join_balanced(operation: str, parts: Sequence[str]) -> str:
    """Join one or more parts in a shallow tree, since Lean recurses over it."""
    if len(parts) == 1:
        return parts[0]
    half = len(parts) // 2
    return f"({operation} {join_balanced(operation, parts[:half])} {join_balanced(operation, parts[half:])})"


def format_lean_list(items: Iterable[str]) -> str:
    return f"[{', '.join(items)}]"


class Expressions:
    """Numbers the variables, and collects the definitions that the returned Lean terms refer to.

    The indeterminates of an Ẽ come first, and each of its moments is a variable too: see plain.lean.
    """

    def __init__(self, expectation: Expectation | None = None) -> None:
        self.declarations: list[str] = []
        own = dict.fromkeys(expectation.indeterminates if expectation else ())
        self._variables: dict[Symbol | str, int] = {symbol: number for number, symbol in enumerate(own)}
        base = expectation.degree + 1 if expectation else 1
        self._radix_weights = {symbol.name: base**position for position, symbol in enumerate(reversed(own))}
        self._names: dict[str, str] = {}
        self._terms: dict[Term, str] = {}

    def get_variable_number(self, symbol: Symbol | str) -> int:
        return self._variables.setdefault(symbol, len(self._variables))

    def define_constant(self, kind: str, value: str) -> str:
        if value not in self._names:
            self._names[value] = f"d{len(self._names)}"
            self.declarations.append(f"noncomputable def {self._names[value]} : {kind} := {value}")
        return self._names[value]

    def define_substitution(self, values: Mapping[Symbol, str]) -> str:
        entries = format_lean_list(f"({self.get_variable_number(symbol)}, {value})" for symbol, value in values.items())
        return self.define_constant("Nat → Expr", f"table {entries} .var")

    def format_proposition(self, formula: Formula) -> str:
        """The proposition that the formula holds at the point `ρ`."""
        return f"Shows ρ {RELATIONS[formula.relation]} {self.encode_term(formula.difference)}"

    def encode_term(self, term: Term) -> str:
        """An expression with the same normal form, and as far as may be the same shape."""
        if term not in self._terms:
            self._terms[term] = self._name_if_long(self._encode_node(term))
        return self._terms[term]

    def _encode_node(self, term: Term) -> str:
        if not is_structural(term):
            return self.encode_polynomial(term.expanded)
        if term.op == "power":
            return f"(.pow {self.encode_term(term.args[0])} {term.data})"
        if term.op == "gram":
            return self.encode_polynomial(Polynomial.from_quadratic_form(self.encode_basis(term), term.data.matrix))
        return join_balanced(f".{term.op}", [self.encode_term(arg) for arg in term.args])

    def encode_basis(self, form: Term) -> list[Polynomial]:
        """Return the basis of a Gram form. A structural form has names that `encode_polynomial` resolves."""
        if not is_structural(form):
            return [element.expanded for element in form.args]
        return [Polynomial.from_variable(_ELEMENT + self.encode_term(element)) for element in form.args]

    def encode_polynomial(self, polynomial: Polynomial) -> str:
        parts = [self._encode_term(monomial, polynomial.terms[monomial]) for monomial in sorted(polynomial.terms)]
        return self._name_if_long(join_balanced(".add", parts or ["(.num 0)"]))

    def define_linear(self, term: Term) -> str:
        """A `Linear`: the term as a sum of parameters times monomials in the indeterminates of Ẽ."""
        groups: dict[int, dict[Monomial, fmpq]] = defaultdict(dict)
        for monomial, coefficient in term.expanded.terms.items():
            groups[self._encode_monomial(monomial)][
                tuple(name for name in monomial if name not in self._radix_weights)
            ] = coefficient
        parts = [f"(.part {self.encode_polynomial(Polynomial(groups[code]))} {code})" for code in sorted(groups) or [0]]
        return self.define_constant("Linear", join_balanced(".add", parts))

    def _encode_monomial(self, monomial: Monomial) -> int:
        return sum(self._radix_weights.get(name, 0) for name in monomial)

    def _encode_term(self, monomial: Sequence[str], coefficient: fmpq) -> str:
        powers = [
            self._encode_atom(x) if k == 1 else f"(.pow {self._encode_atom(x)} {k})"
            for x, k in Counter(monomial).items()
        ]
        text = f"(.num {abs(coefficient.p)})"
        if powers:
            product = join_balanced(".mul", powers)
            text = product if abs(coefficient.p) == 1 else f"(.mul {text} {product})"
        if coefficient.q != 1:
            text = f"(.over {text} {coefficient.q})"
        return f"(.neg {text})" if coefficient < 0 else text

    def _encode_atom(self, name: str) -> str:
        if name.startswith(_ELEMENT):
            return name.removeprefix(_ELEMENT)
        if isinstance(name, Atom) and name.kind == "inverse":
            return self._name_if_long(f"(.div (.num 1) {self.encode_polynomial(name.head)})")
        if isinstance(name, Atom) and name.kind == "expect":
            return f"(.moment {self._encode_monomial(name.factors)})"
        return f"(.var {self.get_variable_number(name.head if isinstance(name, Atom) else Symbol(name))})"

    def _name_if_long(self, text: str) -> str:
        return text if len(text) <= _INLINE_LENGTH else self.define_constant("Expr", text)
