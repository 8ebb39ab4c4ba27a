"""Write an SDP in the SDPA sparse format, which CSDP, SDPA, SDPT3 and others read."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from sospf.sdp.problem import BlockSdp


def to_sdpa(sdp: BlockSdp, comments: Iterable[str] = ()) -> str:
    """The moment side: minimise c·y with Σ yᵢFᵢ - F₀ PSD. Its value is minus that of the Gram side.

    The format has neither equalities nor a constant. An equality becomes two opposite inequalities, and the constant
    becomes one more variable, the last, which is bounded below by it. All inequalities share one diagonal block.
    """
    layout = sdp.layout
    # One row for each entry of the blocks: its coefficients in F₀, F₁, ...
    table = sparse.hstack([sparse.csr_array(-sdp.cost[:, None]), sdp.matrix.T])
    table = (sparse.diags_array(1 / layout.multiplicity) @ table).tocsr()
    block, i, j = layout.entries
    is_scalar = layout.sizes[block] == 1
    equalities = table[layout.packed :]
    equalities = equalities[abs(equalities).sum(axis=1) > 0]

    objective = sdp.rhs.tolist()
    bounds = [table[np.flatnonzero(is_scalar)], equalities, -equalities, _bounds_on_unused(sdp)]
    diagonal = sparse.vstack(bounds).tocsr()
    if sdp.constant or not objective:
        objective.append(1.0)
        constant = sparse.csr_array(([-sdp.constant], ([0], [0])), shape=(1, table.shape[1]))
        diagonal = sparse.block_array([[diagonal, None], [constant, sparse.eye_array(1)]])

    sizes = layout.sizes[layout.sizes > 1].tolist()
    numbers = np.cumsum(layout.sizes > 1)
    columns = np.flatnonzero(~is_scalar)
    dense, diagonal = table[columns].tocoo(), diagonal.tocoo()
    where = columns[dense.row]
    entries = [
        *zip(dense.col, numbers[block[where]], i[where] + 1, j[where] + 1, dense.data.tolist(), strict=True),
        *(
            (matrix, len(sizes) + 1, row + 1, row + 1, value)
            for matrix, row, value in zip(diagonal.col, diagonal.row, diagonal.data.tolist(), strict=True)
        ),
    ]
    if diagonal.shape[0]:
        sizes.append(-diagonal.shape[0])
    lines = [f"* {line}" for comment in comments for line in comment.splitlines()]
    lines += [str(len(objective)), str(len(sizes)), " ".join(map(str, sizes)), " ".join(map(repr, objective))]
    lines += [f"{matrix} {k} {row} {column} {value!r}" for matrix, k, row, column, value in sorted(entries) if value]
    return "\n".join(lines) + "\n"


def _bounds_on_unused(sdp: BlockSdp) -> sparse.csr_array:
    """CSDP rejects a variable that occurs nowhere. Bound each such one on the side that its cost does not favour."""
    unused = np.flatnonzero(abs(sdp.matrix).sum(axis=1) == 0)
    signs = np.where(sdp.rhs[unused] > 0, -1.0, 1.0)
    return sparse.csr_array(
        (signs, (np.arange(len(unused)), unused + 1)), shape=(len(unused), sdp.constraint_count + 1)
    )
