"""Dense arrays of rationals, and their exact contraction by integer matrix products."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from math import prod
from operator import index as to_integer, mul
from typing import NamedTuple

from flint import fmpz_mat

from .atoms import Index
from .errors import InputError
from .limits import charge_work, check_limit, compute_word_cost

MAX_ENTRIES = 10_000_000  # An entry counts once for each 256 bits.
MAX_AXES = 32
MAX_ENTRY_BITS = 10_000  # of a stored array

Sizes = Mapping[str, int]


class RationalArray:
    """An immutable array of rationals: integer `numerators` in row-major order, over one positive `denominator`."""

    def __init__(self, shape: Iterable[int], numerators: Iterable[int], denominator: int = 1) -> None:
        self.shape, self.denominator = tuple(map(to_integer, shape)), to_integer(denominator)
        self.numerators = tuple(map(to_integer, numerators))
        check_limit(len(self.shape), MAX_AXES, "the number of axes")
        if min((*self.shape, self.denominator)) < 1 or prod(self.shape) != len(self.numerators):
            raise InputError("an array needs positive sizes, a positive denominator and one numerator for each entry")
        self.bits = max(max(self.numerators), -min(self.numerators), self.denominator).bit_length()
        check_limit(self.bits, MAX_ENTRY_BITS, "the bits of an array entry")


class Factor(NamedTuple):
    """An integer function of `indices`, with its values in row-major order. A repeated index reads a diagonal."""

    indices: tuple[Index, ...]
    entries: Sequence[int]
    bits: int  # an upper bound on the bit length of the entries


def count_entries(indices: Iterable[Index], sizes: Sizes) -> int:
    return prod(sizes[index.set] for index in indices)


def reserve_entries(indices: Sequence[Index], sizes: Sizes, bits: int) -> None:
    """Check the limits for an array over `indices` with entries of `bits` bits, before it is allocated."""
    check_limit(len(indices), MAX_AXES, "the number of axes")
    cost = count_entries(indices, sizes) * compute_word_cost(bits)
    check_limit(cost, MAX_ENTRIES, "the number of entries of an array")
    charge_work(4 + cost // 8)


def gather_entries[Entry](
    entries: Sequence[Entry], source: Sequence[Index], target: Sequence[Index], sizes: Sizes
) -> Sequence[Entry]:
    """Tabulate over the distinct indices `target` the function whose table over `source` is `entries`.

    Every index of `source` must be in `target`. The function is constant along the other indices of `target`.
    """
    if tuple(source) == tuple(target):
        return entries
    reserve_entries(target, sizes, 0)
    strides = dict.fromkeys(target, 0)
    for axis, index in enumerate(source):
        strides[index] += count_entries(source[axis + 1 :], sizes)
    offsets = [0]
    for index in target[:-1]:
        steps = [k * strides[index] for k in range(sizes[index.set])]
        offsets = [offset + step for offset in offsets for step in steps]
    length, stride = sizes[target[-1].set], strides[target[-1]]
    result: list[Entry] = []
    for offset in offsets:
        result += entries[offset : offset + length * stride : stride] if stride else [entries[offset]] * length
    return result


def contract_factors(factors: Sequence[Factor], summed: Sequence[Index], sizes: Sizes) -> Factor:
    """Return the sum over the distinct indices `summed` of the product of `factors`.

    Two factors are multiplied at a time, and an index is summed as soon as no other factor has it. By distributivity
    the order does not affect the value; the pair with the smallest product goes first.
    """
    pending = [*factors, Factor((), [1], 1)]
    for index in summed:
        # With factors of ones, every summed index is in at least two factors, and so is summed in some product.
        reserve_entries([index], sizes, 1)
        missing_count = 2 - sum(index in factor.indices for factor in factors)
        pending += [Factor((index,), [1] * sizes[index.set], 1)] * missing_count
    while len(pending) > 1:
        charge_work(4 * len(pending) ** 2)
        uses = Counter(index for factor in pending for index in set(factor.indices))
        candidates = []
        for (first, left), (second, right) in combinations(enumerate(pending), 2):
            shared = set(left.indices) & set(right.indices)
            inner = {index for index in shared if uses[index] == 2 and index in summed}
            entry_count = count_entries({*left.indices, *right.indices} - inner, sizes)
            candidates.append((not shared, entry_count, first, second, sorted(inner)))
        *_, first, second, inner_indices = min(candidates)
        right, left = pending.pop(second), pending.pop(first)
        pending.append(_multiply_factors(left, right, inner_indices, sizes))
    return pending[0]


def _multiply_factors(left: Factor, right: Factor, inner: Sequence[Index], sizes: Sizes) -> Factor:
    """Return the sum of `left`·`right` over `inner`, whose indices are in both factors."""
    batch = [index for index in dict.fromkeys(left.indices) if index in right.indices and index not in inner]
    rows = [index for index in dict.fromkeys(left.indices) if index not in right.indices]
    columns = [index for index in dict.fromkeys(right.indices) if index not in left.indices]
    batch_count, row_count, inner_count, column_count = (count_entries(x, sizes) for x in (batch, rows, inner, columns))
    indices, bits = (*batch, *rows, *columns), left.bits + right.bits + (inner_count - 1).bit_length()
    reserve_entries(indices, sizes, bits)
    if not inner:
        operands = [gather_entries(factor.entries, factor.indices, indices, sizes) for factor in (left, right)]
        return Factor(indices, list(map(mul, *operands, strict=True)), bits)
    left_size, right_size = row_count * inner_count, inner_count * column_count
    product_work = (left_size + right_size) // 8 + left_size * column_count // 256
    charge_work(batch_count * (4 + product_work * compute_word_cost(bits)))
    left_entries = gather_entries(left.entries, left.indices, (*batch, *rows, *inner), sizes)
    right_entries = gather_entries(right.entries, right.indices, (*batch, *inner, *columns), sizes)
    entries: list[int] = []
    for k in range(batch_count):
        left_matrix = fmpz_mat(row_count, inner_count, left_entries[k * left_size : (k + 1) * left_size])
        right_matrix = fmpz_mat(inner_count, column_count, right_entries[k * right_size : (k + 1) * right_size])
        entries += map(int, (left_matrix * right_matrix).entries())
    return Factor(indices, entries, bits)
