"""Monomials as arrays, so that millions of them can be multiplied and matched at once."""

from collections.abc import Iterable, Sequence
from functools import cache
from hashlib import shake_128
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray

from sospf.algebra.arrays import IntArray
from sospf.kernel import Monomial

type Codes = NDArray[np.int32]
type Keys = NDArray[np.uint64]


def enumerate_ragged_indices(counts: IntArray) -> tuple[IntArray, IntArray]:
    """The pairs (k, j) with j < counts[k], in order."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


@cache
def _generate_random_keys(bits: int) -> Keys:
    """Return 0 and 2^`bits` fixed pseudorandom keys. Unlike an arithmetic mixer's, they have no linear relations."""
    return np.frombuffer(bytes(8) + shake_128(b"sospf").digest(8 << bits), dtype="<u8")


class Encoding:
    """Numbers the variables from 1. A monomial's code is its sorted numbers, padded with zeros on the left.

    Its key is the sum of a pseudorandom 64-bit number for each factor, so the key of a product is the sum of the keys.
    Among a million monomials, keys collide with probability near 1e-7; the kernel then rejects the certificate.
    """

    def __init__(self, variables: Iterable[str]) -> None:
        self.names = sorted(variables)
        self.numbers = {name: number for number, name in enumerate(self.names, 1)}
        self._unknown_number = len(self.names) + 1
        self._keys = _generate_random_keys(self._unknown_number.bit_length())

    def encode(self, monomials: Sequence[Monomial], width: int = 0) -> Codes:
        lengths = np.fromiter(map(len, monomials), np.int64, len(monomials))
        width = max(width, int(lengths.max(initial=1)))
        codes = np.zeros((len(monomials), width), dtype=np.int32)
        numbers = map(self.numbers.get, chain.from_iterable(monomials), repeat(self._unknown_number))
        codes[np.arange(width, 0, -1) <= lengths[:, None]] = np.fromiter(numbers, np.int32)
        return codes

    def decode(self, codes: Codes) -> list[Monomial]:
        names = np.array(["", *self.names], dtype=object)
        padding = (codes == 0).sum(axis=1).tolist()
        return [row[skip:] for row, skip in zip(zip(*names[codes.T].tolist(), strict=True), padding, strict=True)]

    def compute_keys(self, codes: Codes) -> Keys:
        keys = self._keys[codes[:, 0]]
        for column in codes.T[1:]:
            keys += self._keys[column]
        return keys


def rank_distinct_keys(keys: Keys) -> tuple[IntArray, IntArray]:
    """Return an index of each distinct key, in the order of the keys, and the rank of every key among those."""
    order = np.argsort(keys)
    ordered = keys[order]
    is_new = np.ones(len(keys), dtype=bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    ranks = np.empty(len(keys), dtype=np.int64)
    ranks[order] = np.cumsum(is_new) - 1
    return order[is_new], ranks
