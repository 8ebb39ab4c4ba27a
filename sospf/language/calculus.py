"""Calculus on terms and tensors in scalar variables. Unknown coefficients are treated as constants."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from math import prod
from typing import Any

from flint import fmpq

from sospf.algebra.polynomials import differentiate_polynomial
from sospf.kernel import Atom, InputError, Polynomial, Substitution, Symbol, Term, as_term

from .inputs import read_polynomial, read_term
from .printing import show
from .tensors import Tensor, TensorLike, Value, as_tensor
from .term_printer import normal_form_to_term
from .types import TermLike

type VariablesLike = str | Iterable[TermLike]


def substitute(expression: TermLike | Tensor, values: Mapping[Any, TermLike]) -> Value:
    """Replace variables simultaneously by numbers or expressions. With numbers, this evaluates at a point.

    Parameters
    ----------
    expression : str, Term, Tensor or SymPy expression
    values : mapping
        The value of each variable to replace.

    Returns
    -------
    Term or Tensor
        The expanded result.
    """
    names = read_variable_names(values)
    terms = (read_term(value, names) for value in values.values())
    substitution = Substitution(dict(zip(map(Symbol, names), terms, strict=True)))
    return map_entries(lambda term: normal_form_to_term(substitution.apply_to_term(term).expanded), expression, names)


def differentiate(expression: TermLike | Tensor, variable: TermLike) -> Value:
    """Return the partial derivative of a polynomial or rational `expression` with respect to `variable`."""
    (name,) = read_variable_names([variable])
    return map_entries(lambda term: normal_form_to_term(_differentiate(term.expanded, name)), expression, [name])


def gradient(expression: TermLike | TensorLike, variables: VariablesLike) -> Tensor:
    """Differentiate along a new last axis: the gradient of a scalar, or the Jacobian of a vector.

    Parameters
    ----------
    expression : str, Term, Tensor, list of terms or SymPy expression
    variables : str or iterable
        The variables, in the order of the new axis.

    Returns
    -------
    Tensor
    """
    source = as_tensor(expression) if isinstance(expression, list | tuple) else expression
    derivatives = [as_tensor(differentiate(source, name)) for name in read_variable_names(variables)]
    if not derivatives:
        raise InputError("variables must name at least one variable")
    return Tensor([*derivatives[0].axes, len(derivatives)], lambda *at: derivatives[at[-1]].entry(*at[:-1]))


def hessian(expression: TermLike, variables: VariablesLike) -> Tensor:
    """Return the matrix of second derivatives of `expression` with respect to `variables`."""
    names = read_variable_names(variables)
    return gradient(gradient(expression, names), names)


def integrate_over_box(expression: TermLike | Tensor, bounds: Mapping[Any, tuple[TermLike, TermLike]]) -> Value:
    """Integrate a polynomial over a box, exactly.

    Parameters
    ----------
    expression : str, Term, Tensor or SymPy expression
    bounds : mapping
        The lower and upper limit of each variable of integration.

    Returns
    -------
    Term or Tensor
        A polynomial in the other variables.
    """
    names = read_variable_names(bounds)
    limits = {
        name: (_read_constant(low, names), _read_constant(high, names))
        for name, (low, high) in zip(names, bounds.values(), strict=True)
    }

    def integrate_monomial(exponents: Counter[str]) -> Polynomial:
        powers = ((low, high, exponents[name] + 1) for name, (low, high) in limits.items())
        return prod(((high**k - low**k) * fmpq(1, k) for low, high, k in powers), start=Polynomial.from_constant(1))

    return _apply_functional(integrate_monomial, expression, names)


def average_over_ball(expression: TermLike | Tensor, variables: VariablesLike, radius: TermLike = 1) -> Value:
    """Return the integral of a polynomial over a ball about the origin, divided by the ball's volume.

    The volume is irrational, and the average is exact. For another centre, `substitute` first.

    Parameters
    ----------
    expression : str, Term, Tensor or SymPy expression
    variables : str or iterable
        The coordinates of the ball.
    radius : number, optional

    Returns
    -------
    Term or Tensor
        A polynomial in the other variables.
    """
    names = list(dict.fromkeys(read_variable_names(variables)))
    scale = _read_constant(radius, names)

    def average_monomial(exponents: Counter[str]) -> Polynomial:
        if any(exponent % 2 for exponent in exponents.values()):
            return Polynomial({})
        numerator = prod(prod(range(1, exponent, 2)) for exponent in exponents.values())
        denominator = prod(range(len(names) + 2, len(names) + exponents.total() + 1, 2))
        return scale ** exponents.total() * fmpq(numerator, denominator)

    return _apply_functional(average_monomial, expression, names)


def to_sympy(expression: TermLike | Tensor) -> Any:
    """Convert a rational function in scalar variables to a SymPy expression, and a vector or matrix to a `Matrix`."""
    import sympy

    def convert_polynomial(polynomial: Polynomial) -> Any:
        terms = polynomial.terms.items()
        return sympy.Add(*(sympy.Mul(sympy.Rational(int(c.p), int(c.q)), *map(convert_factor, m)) for m, c in terms))

    def convert_factor(name: str) -> Any:
        return 1 / convert_polynomial(_get_denominator(name)) if isinstance(name, Atom) else sympy.Symbol(name)

    if not isinstance(expression, Tensor):
        return convert_polynomial(read_term(expression).expanded)
    rows = [to_sympy(row) for row in expression]
    return sympy.Matrix([list(row) for row in rows] if len(expression.axes) > 1 else rows)


def read_variable_names(variables: VariablesLike) -> list[str]:
    """Return the names of `variables`: a string separated by spaces or commas, or names, terms or SymPy symbols."""
    names = []
    for variable in variables.replace(",", " ").split() if isinstance(variables, str) else variables:
        polynomial = read_polynomial(variable)
        if [(len(monomial), value) for monomial, value in polynomial.terms.items()] != [(1, 1)]:
            raise InputError(f"expected a variable, not {show(polynomial)}")
        names += polynomial.variables
    return names


def map_entries(function: Callable[[Term], Term], expression: TermLike | Tensor, names: Iterable[str] = ()) -> Value:
    """Apply `function` to a scalar `expression`, or to each entry of a tensor. `names` are known variables."""
    if isinstance(expression, Tensor):
        return Tensor(expression.axes, lambda *at: function(expression.entry(*at)))
    return function(read_term(expression, list(names)))


def _get_denominator(atom: Atom) -> Polynomial:
    if atom.kind != "inverse":
        raise InputError("expected a polynomial or rational function in scalar variables")
    return atom.head


def _differentiate(polynomial: Polynomial, name: str) -> Polynomial:
    parts = [differentiate_polynomial(polynomial, name)]
    for atom in polynomial.variables:
        if isinstance(atom, Atom):
            inner = -_differentiate(_get_denominator(atom), name) * Polynomial.from_variable(atom) ** 2
            parts.append(differentiate_polynomial(polynomial, atom) * inner)
    return Polynomial.from_sum(parts)


def _read_constant(value: TermLike, names: list[str]) -> Polynomial:
    polynomial = read_polynomial(value, names)
    for name in set(names).intersection(polynomial.variables):
        raise InputError(f"a limit of integration contains the variable of integration {name}")
    return polynomial


def _apply_functional(
    functional: Callable[[Counter[str]], Polynomial], expression: TermLike | Tensor, names: list[str]
) -> Value:
    """Extend `functional`, which maps the exponents of a monomial in `names` to its value, linearly."""

    def apply_to_term(term: Term) -> Term:
        parts = (
            Polynomial({tuple(x for x in m if x not in names): c}) * functional(Counter(x for x in m if x in names))
            for m, c in read_polynomial(term).terms.items()
        )
        return as_term(Polynomial.from_sum(parts))

    return map_entries(apply_to_term, expression, names)
