"""A polynomial system: named constraints, definitions and an objective, symbolic or instantiated on data."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from flint import fmpq
from numpy.typing import ArrayLike

from sospf.kernel import Formula, Grounding, InputError, Polynomial, Symbol, Term, format_entry_name
from sospf.runtime.display import NotebookDisplay

from .inputs import read_formula_groups, read_term, require_polynomial
from .notation import TEXT
from .printing import Row, show
from .tensors import Tensor, TensorLike, as_tensor, flatten_formulas, symbols_of
from .term_printer import Printer
from .types import NestedFormulas, TermLike


class System(NotebookDisplay):
    """Polynomial constraints with an optional objective.

    Parameters
    ----------
    constraints : NestedFormulas
        Text, SymPy relations or formulas. The keys of a mapping name the constraints.
    objective : TermLike, optional
        The expression to minimise.
    maximize : bool
        Whether to maximise `objective` instead.
    definitions : NestedFormulas
        Equations `variable == expression`. Each variable is substituted before the system is relaxed.

    Raises
    ------
    InputError
        If a part cannot be parsed, or the parts use a name ambiguously.
    """

    def __init__(
        self,
        constraints: NestedFormulas = (),
        objective: TermLike | None = None,
        *,
        maximize: bool = False,
        definitions: NestedFormulas = (),
    ) -> None:
        sources = constraints.values() if isinstance(constraints, Mapping) else [constraints]
        parts = read_formula_groups(map(_flatten_sources, [*sources, definitions]), objective=objective)
        *groups, self.definitions = parts.groups
        if isinstance(constraints, Mapping):
            self.constraints = dict(zip(map(str, constraints), groups, strict=True))
            if parts.assumptions:
                self.constraints["assumptions"] = (*self.constraints.get("assumptions", ()), *parts.assumptions)
        else:
            formulas = (*groups[0], *parts.assumptions)
            self.constraints = {str(number): (formula,) for number, formula in enumerate(formulas, 1)}
        self.objective: Term | None = parts.objective
        self.maximize = maximize
        self.sizes: dict[str, int] = {}
        self.data: dict[str, np.ndarray] = {}

    @property
    def formulas(self) -> list[Formula]:
        return [*self.definitions, *(formula for group in self.constraints.values() for formula in group)]

    @property
    def symbols(self) -> set[Symbol]:
        """The free symbols: variables and parameters."""
        free = [formula.free_symbols for formula in self.formulas]
        return set().union(*free, () if self.objective is None else self.objective.symbols)

    def instantiate(
        self, sizes: Mapping[str, int] | None = None, data: Mapping[str, ArrayLike | TensorLike] | None = None
    ) -> System:
        """Assign sizes to index sets and values to symbols.

        Parameters
        ----------
        sizes : mapping of str to int, optional
            The size of each index set that the shapes in `data` do not determine.
        data : mapping of str to array_like, optional
            The value of each symbol.

        Returns
        -------
        System
            A copy with the same formulas.

        Raises
        ------
        InputError
            If a value is not real and finite, or its shape conflicts with the axes of its symbol.
        """
        system = copy.copy(self)
        system.sizes, system.data = {**self.sizes, **(sizes or {})}, dict(self.data)
        axes = {symbol.stem: symbol.sets for symbol in self.symbols}
        for name, value in (data or {}).items():
            system.data[name] = array = np.asarray(value)
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                raise InputError(f"the data {name} has a missing or infinite value")
            if array.dtype.kind not in "biufO":
                raise InputError(f"the data {name} must be real numbers, not {array.dtype}")
            if axes.get(name) and array.ndim != len(axes[name]):
                raise InputError(f"{name} has the axes ({', '.join(axes[name])}), and its data has shape {array.shape}")
            for axis, length in zip(axes.get(name, ()), array.shape, strict=False):
                if system.sizes.setdefault(axis, length) != length:
                    raise InputError(f"{name} has {length} entries along {axis}, whose size is {system.sizes[axis]}")
        return system

    def truncate_index_set(self, axis: str, size: int) -> System:
        """Return a copy that is restricted to the first `size` members of the index set `axis`."""
        system = copy.copy(self)
        system.sizes, system.data = self.sizes | {axis: size}, dict(self.data)
        for symbol in self.symbols:
            if axis in symbol.sets and symbol.name in self.data:
                slices = tuple(slice(size if symbol_axis == axis else None) for symbol_axis in symbol.sets)
                system.data[symbol.name] = self.data[symbol.name][slices]
        return system

    def require_data(self) -> None:
        """Raise InputError unless every parameter has data, which is symmetric where the symbol is."""
        for symbol in sorted(self.symbols, key=lambda symbol: symbol.name):
            if symbol.parameter and symbol.stem not in self.data:
                raise InputError(f"the parameter {symbol.stem} needs a value: pass it to System.instantiate")
            if symbol.symmetric and (given := self.data.get(symbol.name)) is not None and (given != given.mT).any():
                raise InputError(f"{symbol.name} is symmetric, and its data is not")

    def create_grounding(self) -> Grounding:
        """Return the grounding that expands formulas entry by entry. A float is read as its printed decimal."""
        values: dict[str, fmpq] = {}
        for name, array in self.data.items():
            family = Symbol(name)
            for position, value in zip(np.ndindex(array.shape), array.ravel().tolist(), strict=True):
                values[format_entry_name(family, position)] = as_tensor(value).entry().expanded.value
        self.require_data()
        return Grounding(self.sizes, values)

    def read_polynomial(self, expression: TermLike) -> Polynomial:
        """Return `expression` as a polynomial in the scalar variables, with sums expanded and data substituted."""
        if isinstance(expression, Polynomial):
            return expression
        term = read_term(expression)
        if any(symbol.sets or symbol.parameter or symbol.stem in self.data for symbol in term.symbols):
            term = self.create_grounding().ground_term(term)
        require_polynomial(term)
        return term.expanded

    def build_rows(self, printer: Printer) -> list[Row]:
        """Return the (label, body) rows of the system, with at most `printer.limit` constraints."""
        n, formulas = printer.notation, [("define", formula) for formula in self.definitions]
        formulas += [(f"({name})", formula) for name, group in self.constraints.items() for formula in group]
        shown, omitted_count = printer.truncate_items(formulas)
        rows = [(label, printer.format_formula(formula)) for label, formula in shown]
        if self.objective is not None:
            rows.insert(0, ("maximize" if self.maximize else "minimize", printer.format_term(self.objective)))
        if omitted_count:
            rows.append(("", n.format_text(f"... {omitted_count:,} more constraints")))
        if values := self.sizes | {name: array.item() for name, array in self.data.items() if not array.ndim}:
            equations = [n.format_infix(printer.format_name(x), "=", n.format_text(str(values[x]))) for x in values]
            rows.append(("with", n.format_list(equations)))
        return rows

    def __repr__(self) -> str:
        return "\n".join(f"{label} {body}" for label, body in self.build_rows(Printer(TEXT)))


def _flatten_sources(sources: NestedFormulas) -> list[Any]:
    return list(flatten_formulas(list(sources) if isinstance(sources, Iterator) else sources))


def get_entry_names(variables: Any, known: Iterable[str] = ()) -> np.ndarray:
    """Return the array of scalar names of `variables`.

    `variables` is a tensor, an array of names or terms, or the name of a family whose entries are in `known`.
    """
    if isinstance(variables, Tensor):
        if all(isinstance(axis, int) for axis in variables.axes):
            shape = tuple(map(int, variables.axes))
            return get_entry_names([variables.entry(*position) for position in np.ndindex(shape)]).reshape(shape)
        variables = symbols_of(variables)[0].name
    if isinstance(variables, str):
        return _collect_family_names(variables, known)
    entries = np.array(variables, dtype=object)
    return np.array([_get_variable_name(entry) for entry in entries.flat], dtype=object).reshape(entries.shape)


def _get_variable_name(entry: TermLike) -> str:
    if isinstance(entry, str):
        return entry
    terms = (entry if isinstance(entry, Term) else read_term(entry)).expanded.terms
    if [(len(monomial), value) for monomial, value in terms.items()] != [(1, 1)]:
        raise InputError(f"expected a variable, not {show(read_term(entry))}")
    return next(iter(terms))[0]


def _collect_family_names(stem: str, known: Iterable[str]) -> np.ndarray:
    prefix = stem + "["
    members = (name for name in known if name.startswith(prefix) and name.endswith("]"))
    entries = {tuple(map(int, name[len(prefix) : -1].split(","))): name for name in members}
    if not entries:
        return np.array(stem, dtype=object)
    shape = tuple(max(axis) + 1 for axis in zip(*entries, strict=True))
    # A symmetric family has only the entries whose last two indices ascend.
    entries = {(*position[:-2], *position[:-3:-1]): name for position, name in entries.items()} | entries
    names = [entries.get(position) or format_entry_name(Symbol(stem), position) for position in np.ndindex(shape)]
    return np.array(names, dtype=object).reshape(shape)
