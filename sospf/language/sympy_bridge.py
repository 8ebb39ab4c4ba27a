"""Convert SymPy expressions to terms and formulas structurally, with no printing, parsing or simplification."""

from functools import cache, partial
from typing import Any

import sympy
from flint import fmpq
from sympy.matrices.expressions.matexpr import MatrixElement

from sospf.kernel import Formula, InputError, Term
from sospf.kernel.limits import MAX_DEPTH, check_limit, compute_word_cost

from . import term_builder
from .functions import all_of, any_of, negate
from .term_builder import ONE, Operand
from .tokenizer import normalize_variable_name

_COLLAPSED = (
    "SymPy turned the relation into {} before sospf saw it. Give it as text, or write "
    "Ge(left, right, evaluate=False), and Eq(left, right) for left == right"
)


class SympyReader:
    """Reads the SymPy objects of one statement. `assumptions` are the signs that their symbols were declared with."""

    def __init__(self) -> None:
        self.assumptions: list[Formula] = []
        self.has_collapsed_hypothesis = False
        self.symbols: dict[str, Any] = {}
        self._cache: dict[Any, Operand] = {}

    def read_term(self, expression: Any) -> Term:
        if isinstance(expression, sympy.MatrixBase | sympy.MatrixExpr) and expression.shape == (1, 1):
            expression = expression[0, 0]
        if isinstance(expression, sympy.Poly):
            return term_builder.to_term(self._convert_poly(expression))
        if not isinstance(expression, sympy.Expr) or expression.is_Matrix:
            raise InputError(f"expected text or a scalar SymPy expression, not {type(expression).__name__}")
        return term_builder.to_term(self._convert_cached(expression, 0))

    def read_formulas(self, relation: Any, is_hypothesis: bool) -> list[Formula]:
        if relation is sympy.true and is_hypothesis:
            self.has_collapsed_hypothesis = True
            return []  # it followed from the assumptions on its symbols, which are read with them
        if isinstance(relation, bool) or relation is sympy.true or relation is sympy.false:
            raise InputError(_COLLAPSED.format(relation))
        if isinstance(relation, sympy.And):
            return [formula for part in relation.args for formula in self.read_formulas(part, is_hypothesis)]
        if isinstance(relation, sympy.Or | sympy.Not | sympy.Implies):
            parts = [all_of(*self.read_formulas(part, False)) for part in relation.args]
            if isinstance(relation, sympy.Or):
                return [any_of(*parts)]
            return [any_of(negate(parts[0]), *parts[1:])]
        if isinstance(relation, sympy.Expr | sympy.Poly):
            raise InputError("expected a relation, such as expression >= 0, and found an expression alone")
        if not isinstance(relation, sympy.Rel):
            raise InputError(f"expected text or a SymPy relation, not {type(relation).__name__}")
        left, right = self.read_term(relation.lhs), self.read_term(relation.rhs)
        return [term_builder.build_formula(left, relation.rel_op.replace("==", "="), right)]

    def _convert_poly(self, poly: Any) -> Operand:
        """Convert `poly` term by term, since `Poly.as_expr` is slow."""
        if poly.domain.is_FiniteField:
            raise InputError(f"coefficients must be real numbers, and the Poly has the domain {poly.domain}")
        generators = [self._convert_cached(generator, 0) for generator in poly.gens]
        terms = []
        for exponents, coefficient in poly.terms():
            powers = [term_builder.build_power(x, fmpq(k)) for x, k in zip(generators, exponents, strict=True) if k]
            terms.append(term_builder.build_product([self._convert_cached(coefficient, 0), *powers]))
        return term_builder.build_sum(terms)

    def _convert_cached(self, node: Any, depth: int) -> Operand:
        if node.is_Rational:
            compute_word_cost(max(node.p.bit_length(), node.q.bit_length()))
            return (), fmpq(node.p, node.q)
        if node.is_Float:
            # The printed digits, 15 by default: 0.7**2 is stored as 0.48999999999999994 and printed as 0.49.
            return (), term_builder.parse_signed_decimal(sympy.sstr(node, full_prec=True))
        if (operand := self._cache.get(node)) is None:
            check_limit(depth, MAX_DEPTH, "the nesting of an expression")
            operand = self._cache[node] = self._convert_node(node, depth + 1)
        return operand

    def _convert_node(self, node: Any, depth: int) -> Operand:
        convert = partial(self._convert_cached, depth=depth)
        if node.is_Add:
            # SymPy stores the constant first, and people write it last.
            return term_builder.build_sum([convert(arg) for arg in sorted(node.args, key=lambda arg: arg.is_Number)])
        if node.is_Mul:
            return term_builder.build_product([convert(arg) for arg in node.args])
        if node.is_Pow:
            return term_builder.build_power(convert(node.base), term_builder.get_constant(convert(node.exp)))
        if isinstance(node, sympy.Abs | sympy.Min | sympy.Max):
            return term_builder.build_function(type(node).__name__.lower(), [convert(arg) for arg in node.args])
        if isinstance(node, sympy.Symbol):
            return self._convert_symbol(node, str(node))  # Dummy("x") prints as _x
        if isinstance(node, sympy.Indexed | MatrixElement) and all(index.is_Integer for index in node.args[1:]):
            return self._convert_symbol(node, f"{node.args[0]}[{','.join(map(str, node.args[1:]))}]")
        if isinstance(node, sympy.UnevaluatedExpr):
            return convert(node.args[0])
        description = str(node) if node.is_Atom else f"{type(node).__name__}(...)"
        raise InputError(f"{description} is not a polynomial with rational coefficients")

    def _convert_symbol(self, symbol: Any, spelling: str) -> Operand:
        name = normalize_variable_name(spelling)
        if self.symbols.setdefault(name, symbol) != symbol:
            raise InputError(f"two different SymPy symbols are called {name}; they may differ in their assumptions")
        operand: Operand = (name,), ONE
        if not isinstance(symbol, MatrixElement):
            self.assumptions += _convert_assumptions(name, symbol.assumptions0, term_builder.to_term(operand))
        return operand


def _convert_assumptions(name: str, facts: dict[str, bool], x: Term) -> list[Formula]:
    """Return the hypotheses equivalent to `facts` for a real `x`. SymPy may have simplified under them already."""
    sign_facts = _get_sign_facts()
    signs = [sign for sign, known in sign_facts.items() if all(known.get(k, v) == v for k, v in facts.items())]
    # A fact that the sign does not determine, such as integer=False, has no polynomial equivalent.
    if not signs or any(facts.keys() - sign_facts[sign].keys() for sign in signs):
        raise InputError(f"variables range over all the reals, and the assumptions on the symbol {name} say otherwise")
    if signs == ["negative", "positive"]:
        return [x**2 > 0]
    if "negative" not in signs and "positive" not in signs:
        return [x == 0]
    relation = ">=" if "zero" in signs else ">"
    if "negative" not in signs:
        return [Formula(x, relation, 0)]
    return [] if "positive" in signs else [Formula(0, relation, x)]


@cache
def _get_sign_facts() -> dict[str, dict[str, bool]]:
    """The facts that SymPy derives for a real number of each sign."""
    return {sign: sympy.Dummy(**{sign: True}).assumptions0 for sign in ("negative", "zero", "positive")}
