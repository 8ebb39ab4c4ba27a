"""Douglas-Rachford splitting between the equations and the PSD blocks: one eigendecomposition an iteration."""

import time

import numpy as np
from numpy.linalg import norm

from sospf.algebra.arrays import FloatArray
from sospf.sdp.problem import BlockSdp, Settings, Solution, Status

from .projections import Equations, PsdCone

_CHECK_EVERY = 10
_RAY_EVERY = 50
_RAY_TOLERANCE = 1e-7
_RELAXATION = 1.6
_SINGLE_PRECISION_ERROR = 1e-4  # While the error is larger, eigenvectors in single precision do as well.
_MARGINS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)  # Least eigenvalues to aim for, as parts of the mean one.


@np.errstate(all="ignore")  # Equations beyond the range of floats give None.
def find_interior_point(sdp: BlockSdp, iterations: int = 500, time_limit: float | None = None) -> Solution | None:
    """A point that meets the equations with every block definite, so that it can be rounded. The cost is ignored.

    None shows nothing: the search gives up as soon as it stalls.
    """
    deadline = time.monotonic() + (np.inf if time_limit is None else time_limit)
    equations, cone = Equations(sdp), PsdCone(sdp.layout)
    if not (equations.row_scale.all() and np.isfinite(equations.rhs).all()):
        return None
    # The solutions scale with the right side, so that is brought near 1, where its square cannot overflow.
    exponent = np.frexp(np.abs(equations.rhs).max(initial=0))[1]
    equations.rhs = np.ldexp(equations.rhs, -exponent)
    point = equations.project(equations.project(np.zeros(sdp.layout.width)))
    if not norm(equations.apply(point) - equations.rhs) <= 1e-9 * norm(equations.rhs):
        return None
    typical = float(norm(point[: sdp.layout.packed])) / np.sqrt(max(cone.identity.sum(), 1)) or 1.0
    state, count = point, 0
    for margin in _MARGINS:
        floor = margin * typical * cone.identity
        accelerator, gaps = _Anderson(len(state), 5), list[float]()
        while len(gaps) < 6 or gaps[-1] < 0.85 * gaps[-6]:
            if cone.is_interior(point - floor / 10):
                x = np.ldexp(equations.project(point) * equations.scale, exponent)
                return Solution(sdp, Status.SOLVED, x, np.zeros(sdp.constraint_count), "splitting", count)
            if count >= iterations or time.monotonic() > deadline:
                return None
            count += 1
            inside = cone.project(state - floor) + floor
            point = equations.project(2 * inside - state)
            gaps.append(float(norm(point - inside)))
            state = accelerator.take_step(state, point - inside)
        state = point
    return None


class _Anderson:
    """Extrapolates a fixed-point iteration from its last steps, and goes back when that made things worse."""

    def __init__(self, width: int, memory: int) -> None:
        self.moves, self.changes = np.empty((2, memory, width))
        self.products = np.empty((memory, memory))
        self.clear_history()

    def clear_history(self) -> None:
        self.count = 0
        self.last: tuple[FloatArray, FloatArray, float] | None = None

    def take_step(self, state: FloatArray, step: FloatArray) -> FloatArray:
        """The next state, where the plain iteration would go to state + step."""
        plain, length = state + step, float(step @ step)
        last, self.last = self.last, (plain, step, length)
        if last is None:
            return plain
        if self.count and length > 2 * last[2]:
            self.clear_history()
            return last[0]
        slot, self.count = self.count % len(self.moves), self.count + 1
        used = min(self.count, len(self.moves))
        np.subtract(plain, last[0], out=self.moves[slot])
        np.subtract(step, last[1], out=self.changes[slot])
        changes = self.changes[:used]
        self.products[slot, :used] = self.products[:used, slot] = changes @ changes[slot]
        products = self.products[:used, :used]
        # The second term keeps the weights small when steps hardly change, as on an infeasible problem.
        ridge = 1e-10 * products.trace() + 1e-6 * length + 1e-300
        weights = np.linalg.solve(products + ridge * np.eye(used), changes @ step)
        return plain - weights @ self.moves[:used]


def solve_by_splitting(sdp: BlockSdp, settings: Settings) -> Solution:
    """Minimise by the same splitting. The returned blocks are PSD; the equations hold up to the tolerance."""
    deadline = time.monotonic() + settings.time_limit
    tolerance, limit = settings.tolerance or 1e-7, settings.iterations or 20_000
    equations, cone = Equations(sdp), PsdCone(sdp.layout)
    cost, rhs = sdp.cost * equations.scale, equations.rhs
    nearest = equations.project(np.zeros(len(cost)))
    size = float(norm(nearest)) or 1.0
    # Only the part of the cost along the equations has any effect.
    pull = float(norm(cost - equations.adjoint(equations.solve(equations.apply(cost)))))
    pull = max(pull, 1e-3 * float(norm(cost))) or size
    step, state = size / pull, nearest
    if (start := settings.start) is not None:
        step = start.step or step
        state = start.x / equations.scale - step * (cost + equations.adjoint(start.y / equations.row_scale))

    accelerator = _Anderson(len(cost), 10)
    error, next_tuning, status = np.inf, 2 * _CHECK_EVERY, None
    count = 0
    while True:
        count += 1
        rough = error > _SINGLE_PRECISION_ERROR and (count < 500 or tolerance > _SINGLE_PRECISION_ERROR)
        x = cone.project(state, np.float32 if rough else np.float64)
        push = x - state  # The moment matrices, times the step.
        move = push - step * cost
        multipliers = equations.compute_multipliers(x + move)
        move -= equations.adjoint(multipliers)
        out_of_budget = count >= limit or time.monotonic() > deadline
        if count % _CHECK_EVERY == 0 or out_of_budget:
            y = multipliers / step
            # The move splits in two: across the equations it repairs x, along them it repairs y.
            repair = equations.compute_multipliers(x)
            across = equations.adjoint(repair)
            along = move + across
            x_size, y_size = max(float(norm(x)), size), max(float(norm(push)) / step, pull)
            primal = float(norm(equations.apply(x) - rhs)) / max(float(norm(rhs)), 1e-3 * size)
            dual = float(norm(move)) / step / pull if cost.any() else 0.0
            values = float(cost @ x), -float(rhs @ y)
            gap = abs(values[0] - values[1]) / max(*map(abs, values), 1e-2 * size * pull) if cost.any() else 0.0
            error = max(primal, dual, gap)
            if not np.isfinite(error):
                status = Status.FAILED
            elif error <= tolerance:
                status = Status.SOLVED
            elif count % _RAY_EVERY == 0 and _shows_infeasible(equations, cone, repair, size):
                status, y = Status.INFEASIBLE, repair
            elif count % _RAY_EVERY == 0 and _shows_unbounded(cone, cost, along, pull):
                status, x = Status.UNBOUNDED, along
            elif out_of_budget:
                status = Status.LIMIT
            if status is not None:
                y = y if cost.any() or status is Status.INFEASIBLE else 0 * y
                return Solution(sdp, status, x * equations.scale, y * equations.row_scale, "splitting", count, step)
            if count >= next_tuning and cost.any():
                imbalance = (norm(along) / step / y_size + 1e-300) / (norm(across) / x_size + 1e-300)
                if not 1 / 3 < imbalance < 3:
                    factor = float(np.clip(np.sqrt(imbalance), 0.1, 10))
                    step, state = step * factor, x - factor * push
                    next_tuning = count + max(2 * _CHECK_EVERY, count // 4)
                    accelerator.clear_history()
                    continue
        state = accelerator.take_step(state, _RELAXATION * move)


def _shows_infeasible(equations: Equations, cone: PsdCone, y: FloatArray, size: float) -> bool:
    """Whether y rules out every x up to `size` / tolerance: rhs·y < 0, with Aᵀy all but in the dual cone."""
    deficit = -float(equations.rhs @ y)
    return deficit > 0 and bool(norm(cone.project(-equations.adjoint(y))) * size < _RAY_TOLERANCE * deficit)


def _shows_unbounded(cone: PsdCone, cost: FloatArray, direction: FloatArray, pull: float) -> bool:
    """The same for y, from a direction that keeps the equations."""
    descent = -float(cost @ direction)
    return descent > 0 and bool(norm(direction - cone.project(direction)) * pull < _RAY_TOLERANCE * descent)
