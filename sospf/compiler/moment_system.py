"""A system whose unknowns are moment tensors, with the table that gives each tensor its meaning."""

from collections.abc import Sequence
from dataclasses import dataclass

from sospf.kernel import Index, InputError, Proof, Symbol, Term
from sospf.language.printing import show
from sospf.language.system import System


@dataclass(frozen=True, eq=False)
class MomentTensor:
    """The definition `entry` = Ẽ[`monomial`].

    Parameters
    ----------
    entry : Term
        An unknown at distinct indices, such as `M[i, j]`.
    monomial : Term
        A product of the original variables whose free indices are those of `entry`, such as `p[i] * p[j]`.
    booleans : frozenset of str
        The families in `monomial` that equal their squares. With "p", `M[i, i]` also holds Ẽ[p[i]].
    """

    entry: Term
    monomial: Term
    booleans: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        is_entry = len(self.entry.symbols) == 1 and not self.entry.args and self.entry.degree == 1
        if not is_entry or len(set(self.indices)) < len(self.indices) or self.entry.indices != self.monomial.indices:
            raise InputError(
                f"entry must be an unknown at distinct indices, the same as those of monomial; "
                f"got {show(self.entry)} and {show(self.monomial)}"
            )

    @property
    def symbol(self) -> Symbol:
        return next(iter(self.entry.symbols))

    @property
    def indices(self) -> tuple[Index, ...]:
        return self.entry.data[1] if self.entry.op == "symbol" else ()


@dataclass(frozen=True, eq=False)
class MomentSystem:
    """Formulas that are affine in their unknowns.

    Parameters
    ----------
    system : System
        Each formula is, for all indices, an inequality, an equation, or an inequality for all values of some bound
        variables, in which it must be a sum of squares. The objective, if there is one, is affine too.
    moments : sequence of MomentTensor
        The unknowns that are moments. The others are auxiliary, such as a bound to minimise.
    soundness : Proof, optional
        A theorem with the formulas of `system` among its hypotheses, with the unknowns as parameters of their names.
    """

    system: System
    moments: Sequence[MomentTensor] = ()
    soundness: Proof | None = None

    @property
    def unknowns(self) -> list[Symbol]:
        """The free indeterminates of `system` that have no data, by name."""
        symbols = (s for s in self.system.symbols if not s.parameter and s.stem not in self.system.data)
        return sorted(symbols, key=lambda symbol: symbol.name)
