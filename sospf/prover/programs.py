"""The derivative along a vector field, from which the requirements of Lyapunov and barrier programs are built."""

from collections.abc import Mapping

from sospf.kernel import Term
from sospf.language.calculus import differentiate, map_entries, read_variable_names
from sospf.language.inputs import read_term
from sospf.language.tensors import Tensor, Value
from sospf.language.term_printer import normal_form_to_term
from sospf.language.types import TermLike


def lie_derivative[Variable: TermLike](function: TermLike | Tensor, vector_field: Mapping[Variable, TermLike]) -> Value:
    """Differentiate along the trajectories of dx/dt = `vector_field[x]`.

    Parameters
    ----------
    function : str, Term, Tensor or SymPy expression
        A polynomial or rational function, or a tensor of them.
    vector_field : mapping
        The polynomial or rational time derivative of each variable.

    Returns
    -------
    Term or Tensor
        The sum over x of ∂function/∂x · `vector_field[x]`.
    """
    names = read_variable_names(vector_field)
    rates = [read_term(rate, names) for rate in vector_field.values()]

    def differentiate_entry(term: Term) -> Term:
        parts = [differentiate(term, name) * rate for name, rate in zip(names, rates, strict=True)]
        return normal_form_to_term(Term("add", parts).expanded)

    return map_entries(differentiate_entry, function, names)
