"""Assembles a sum-of-squares identity into a block SDP with one row a monomial."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate, chain

import numpy as np
from flint import fmpq

from sospf.algebra.arrays import FloatArray, IntArray, to_floats
from sospf.compiler.blocks import Block, Multiple
from sospf.compiler.congruence import change_basis
from sospf.compiler.encoding import Codes, Encoding, Keys, enumerate_ragged_indices, rank_distinct_keys
from sospf.kernel import InputError, LimitError, Monomial, Polynomial
from sospf.sdp.problem import BlockSdp, Layout, get_packed_positions

from .passes.quotient import Quotient

MAX_PRODUCTS = 40_000_000


class GramProgram:
    """goal = Σ blocks + Σ multiples, modulo the quotient.

    Unknowns are numbered as in `Layout`: each block's upper triangle row by row, then the coefficients of the
    multiples. Rows are monomials in order of degree, so the dual solution y is a pseudo-expectation.
    """

    def __init__(
        self,
        goal: Polynomial,
        blocks: Iterable[Block],
        multiples: Iterable[Multiple] = (),
        quotient: Quotient | None = None,
    ) -> None:
        self.goal = goal
        self.blocks = [block for block in blocks if block.size]
        self.multiples = list(multiples)
        self.quotient = quotient or Quotient(())
        # A basis of polynomials is assembled over its monomials, and changed afterwards.
        self._supports = [
            block.basis if block.is_monomial else list(dict.fromkeys(m for b in block.basis for m in b.terms)) or [()]
            for block in self.blocks
        ]
        free_count = sum(multiple.size for multiple in self.multiples)
        self._expanded = Layout([len(support) for support in self._supports], free_count)
        self._expand_products()
        self._reduce_products()
        self._sort_rows()
        self.sdp = self._build_sdp()

    def _expand_products(self) -> None:
        """Lists every product left · right · term with its column. The goal is one more column, the last."""
        runs: list[tuple[Polynomial, Sequence[Monomial]]] = []
        for multiple in self.multiples:
            if multiple.is_monomial:
                runs.append((multiple.polynomial, multiple.basis))
            else:
                runs += [(multiple.polynomial * element, ((),)) for element in multiple.basis]
        runs.append((self.goal, ((),)))
        factors = [block.multiplier for block in self.blocks] + [polynomial for polynomial, _ in runs]
        bases = self._supports + [basis for _, basis in runs]
        sizes = [len(basis) for basis in bases]
        lengths = np.array([len(factor.terms) for factor in factors])
        widths = np.concatenate([np.diff(self._expanded.starts), sizes[len(self.blocks) :]])
        if (count := int(widths @ np.maximum(lengths, 1))) > MAX_PRODUCTS:
            raise LimitError(f"the SDP would have {count:,} coefficients, and the limit is {MAX_PRODUCTS:,}")

        # Terms come first in the table, so a term's index there is its index among the coefficients.
        table: list[Monomial] = [monomial for factor in factors for monomial in factor.terms]
        self._coefficients = [value for factor in factors for value in factor.terms.values()]
        unit = len(table)
        table.append(())
        indices: dict[int, int] = {}
        for basis in bases:
            if id(basis) not in indices:
                indices[id(basis)] = len(table)
                table += basis
        starts = np.array([indices[id(basis)] for basis in bases])
        variables = set(chain.from_iterable(table))
        self.encoding = Encoding(variables | self._find_reachable_variables(variables))
        codes = self.encoding.encode(table)
        keys = self.encoding.compute_keys(codes)

        block, i, j = self._expanded.entries
        run, element = enumerate_ragged_indices(widths[len(self.blocks) :])
        owner = np.concatenate([block, run + len(self.blocks)])
        left = starts[owner] + np.concatenate([i, element])
        right = np.concatenate([starts[block] + j, np.full(len(run), unit)])
        self._columns, term = enumerate_ragged_indices(lengths[owner])
        self._terms = term + (np.cumsum(lengths) - lengths)[owner][self._columns]
        first, self._rows = rank_distinct_keys((keys[left] + keys[right])[self._columns] + keys[self._terms])
        columns = self._columns[first]
        products = np.hstack([codes[left[columns]], codes[right[columns]], codes[self._terms[first]]])
        products.sort(axis=1)
        self.codes: Codes = products[:, -max(1, int(products.any(axis=0).sum())) :]

    def _find_reachable_variables(self, variables: set[str]) -> set[str]:
        """Return the variables that rewriting `variables` can introduce."""
        found: set[str] = set()
        pending = [name for name in variables if name in self.quotient.rules]
        while pending:
            fresh = set(chain.from_iterable(self.quotient.rules[pending.pop()].tail)) - variables - found
            found |= fresh
            pending += [name for name in fresh if name in self.quotient.rules]
        return found

    def _reduce_products(self) -> None:
        """Replaces each product by its normal form, whose coefficients become `_scales`."""
        self._scales: list[fmpq] = [fmpq(1)]
        self._scale_of: IntArray = np.zeros(len(self._rows), dtype=np.int64)
        if not self.quotient.rules:
            return
        codes, rules = self.codes, self.quotient.rules
        needed = np.array([0] + [rules[name].lead.count(name) if name in rules else 0 for name in self.encoding.names])
        is_reducible = np.zeros(len(codes), dtype=bool)
        width = codes.shape[1]
        for power in {power for power in needed.tolist() if 0 < power <= width}:
            heads = codes[:, : width - power + 1]
            is_reducible |= ((heads == codes[:, power - 1 :]) & (needed[heads] == power)).any(axis=1)
        if not is_reducible.any():
            return
        forms = [self.quotient.compute_normal_form(monomial) for monomial in self.encoding.decode(codes[is_reducible])]
        self._scales += [value for form in forms for value in form.values()]
        kept = codes[~is_reducible]
        codes = np.vstack([kept, self.encoding.encode(list(chain.from_iterable(forms)), width)])
        lengths, starts = np.ones((2, len(is_reducible)), dtype=np.int64)
        lengths[is_reducible] = [len(form) for form in forms]
        starts[~is_reducible] = np.arange(len(kept))
        starts[is_reducible] = len(kept) + np.cumsum(lengths[is_reducible]) - lengths[is_reducible]
        if (count := int(lengths[self._rows].sum())) > MAX_PRODUCTS:
            raise LimitError(f"the reduced SDP would have {count:,} coefficients, and the limit is {MAX_PRODUCTS:,}")
        product, part = enumerate_ragged_indices(lengths[self._rows])
        index = starts[self._rows][product] + part
        first, ranks = rank_distinct_keys(self.encoding.compute_keys(codes))
        self.codes, self._rows = codes[first], ranks[index]
        self._columns, self._terms = self._columns[product], self._terms[product]
        self._scale_of = np.maximum(index - len(kept) + 1, 0)

    def _sort_rows(self) -> None:
        """Reorder the rows, which are sorted by key, by degree."""
        self._sorted_keys = self.encoding.compute_keys(self.codes)
        order = np.lexsort(self.codes.T[::-1])
        self._row_of_key = np.empty(len(order), dtype=np.int64)
        self._row_of_key[order] = np.arange(len(order))
        self.codes, self._rows = self.codes[order], self._row_of_key[self._rows]

    def _build_sdp(self) -> BlockSdp:
        values = to_floats(self._coefficients)[self._terms]
        if len(self._scales) > 1:
            values *= to_floats(self._scales)[self._scale_of]
        layout = self._expanded
        end = np.searchsorted(self._columns, layout.width)
        rhs = np.bincount(self._rows[end:], values[end:], len(self.codes))
        rows, columns = self._rows[:end], self._columns[:end]
        values = values[:end] * layout.multiplicity[columns]
        if not all(block.is_monomial for block in self.blocks):
            layout, rows, columns, values = change_basis(self.blocks, self._supports, layout, rows, columns, values)
        cost = np.zeros(layout.width)
        for index, block in enumerate(self.blocks):
            if block.cost:
                cost[layout.starts[index] + get_packed_positions(block.size).diagonal()] = block.cost
        cost[layout.packed :] = [multiple.cost for multiple in self.multiples for _ in multiple.basis]
        return BlockSdp(layout, rows, columns, values, rhs, cost)

    @property
    def unknown_count(self) -> int:
        return self.sdp.layout.width

    @property
    def rhs(self) -> FloatArray:
        return self.sdp.rhs

    @cached_property
    def monomials(self) -> list[Monomial]:
        """The monomial of each row."""
        return self.encoding.decode(self.codes)

    @cached_property
    def unmatched_monomials(self) -> list[Monomial]:
        """The goal's monomials that occur in no unknown's column. If there are any, the identity is impossible."""
        rows = np.flatnonzero((np.bincount(self.sdp.rows, minlength=self.sdp.constraint_count) == 0) & (self.rhs != 0))
        if not len(rows):
            return []
        terms = self.quotient.reduce_polynomial(self.goal).terms
        return [monomial for monomial in self.encoding.decode(self.codes[rows]) if monomial in terms]

    def compute_monomial_keys(self, monomials: Sequence[Monomial]) -> Keys:
        """Keys that add up as monomials multiply, for `find_rows_by_key`."""
        return self.encoding.compute_keys(self.encoding.encode(monomials))

    def find_rows_by_key(self, keys: Keys) -> IntArray:
        """The rows of the monomials with these keys, or -1."""
        if not len(self._sorted_keys):
            return np.full(keys.shape, -1)
        indices = np.minimum(np.searchsorted(self._sorted_keys, keys), len(self._sorted_keys) - 1)
        return np.where(self._sorted_keys[indices] == keys, self._row_of_key[indices], -1)

    def find_rows(self, monomials: Iterable[Monomial]) -> IntArray:
        """The row of each monomial, or -1."""
        return self.find_rows_by_key(self.compute_monomial_keys(list(monomials)))

    def find_product_rows(self, left: Sequence[Monomial], right: Sequence[Monomial]) -> IntArray:
        """Return the matrix of the rows of `left`[i] · `right`[j], with -1 for a product that has none."""
        return self.find_rows_by_key(self.compute_monomial_keys(left)[:, None] + self.compute_monomial_keys(right))

    def compute_coefficient_vector(self, polynomial: Polynomial) -> FloatArray:
        """The reduced polynomial's coefficient in each row."""
        terms = self.quotient.reduce_polynomial(polynomial).terms
        rows = self.find_rows(terms)
        if (rows < 0).any():
            raise create_missing_moment_error(list(terms)[int(rows.argmin())])
        return np.bincount(rows, to_floats(terms.values()), self.sdp.constraint_count).astype(float)

    def build_exact_rhs(self) -> list[fmpq]:
        rhs = [fmpq(0)] * self.sdp.constraint_count
        terms = self.quotient.reduce_polynomial(self.goal).terms
        for row, value in zip(self.find_rows(terms).tolist(), terms.values(), strict=True):
            rhs[row] = value
        return rhs

    def build_exact_rows(self) -> list[dict[int, fmpq]]:
        """The SDP's equations in exact numbers: for each row, its nonzero coefficients by unknown."""
        rows: list[dict[int, fmpq]] = [{} for _ in range(self.sdp.constraint_count)]
        bounds = np.searchsorted(self._columns, [*self._expanded.starts, self._expanded.width]).tolist()
        for index, offset in enumerate(self.sdp.layout.starts.tolist()):
            if index < len(self.blocks) and not self.blocks[index].is_monomial:
                entries = self._list_exact_products(self.blocks[index])
            else:
                entries = self._list_exact_entries(
                    slice(bounds[index], bounds[index + 1]), self._expanded.starts[index]
                )
            for row, column, value in entries:
                target, column = rows[row], column + offset
                if total := target.pop(column) + value if column in target else value:
                    target[column] = total
        return rows

    def _list_exact_entries(self, span: slice, start: int) -> Iterable[tuple[int, int, fmpq]]:
        columns = self._columns[span]
        values = [self._coefficients[term] for term in self._terms[span].tolist()]
        doubled = (self._expanded.multiplicity[columns] == 2).tolist()
        for index, scale in enumerate(self._scale_of[span].tolist()):
            if scale:
                values[index] = values[index] * self._scales[scale]
            if doubled[index]:
                values[index] = values[index] * 2
        return zip(self._rows[span].tolist(), (columns - start).tolist(), values, strict=True)

    def _list_exact_products(self, block: Block) -> Iterable[tuple[int, int, fmpq]]:
        products = []
        for i, left in enumerate(block.basis):
            scaled = block.multiplier * left
            doubled = scaled + scaled
            products += [scaled * left, *(doubled * right for right in block.basis[i + 1 :])]
        reduced = [self.quotient.reduce_polynomial(product).terms for product in products]
        rows = iter(self.find_rows(chain.from_iterable(reduced)).tolist())
        return ((next(rows), column, value) for column, terms in enumerate(reduced) for value in terms.values())

    def build_free_multipliers(self, values: Sequence[fmpq]) -> list[Polynomial]:
        """The multiplier of each multiple, given the free unknowns."""
        starts = accumulate((multiple.size for multiple in self.multiples), initial=0)
        return [
            Polynomial.from_sum(
                Polynomial.from_constant(value) * element
                for value, element in zip(values[start : start + multiple.size], multiple.polynomials, strict=True)
            )
            for multiple, start in zip(self.multiples, starts, strict=False)
        ]


def create_missing_moment_error(monomial: Monomial) -> InputError:
    return InputError(
        f"the relaxation holds no moment of {'*'.join(monomial) or 1}: raise the degree, or switch off the pass that "
        "removed it"
    )
