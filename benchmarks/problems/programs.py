"""SoS programs from control and optimisation with known optima. `k` rescales the variables, and `u` the unknowns."""

from fractions import Fraction

from sospf import (
    SosProgram,
    gradient,
    hessian,
    identity,
    integrate_over_box,
    lie_derivative,
    substitute,
    variables,
)

x, y, z = variables("x y z")


def solve_interval_constant(k=1, u=1):
    program = SosProgram()
    c = program.unknown("c")
    program.require(u * c * (x / k) ** 2 <= 1, given=[-k <= x, x <= k])
    return program.maximize(u * c)


def solve_quartic_maximum(k=1, u=1):
    program = SosProgram()
    c = program.unknown("c")
    program.require((x / k) ** 4 <= u * c, given=(x / k) ** 2 <= 10**4)
    return program.minimize(u * c)


def solve_quartic_minimum(k=1, u=1):
    program = SosProgram()
    c = program.unknown("c")
    program.require((x / k) ** 4 - 20000 * (x / k) ** 2 >= u * c)
    return program.maximize(u * c)


def solve_chebyshev(k=1, u=1, degree=24):
    program = SosProgram()
    lead = u * program.unknown("lead")
    P = lead * (x / k) ** degree + program.polynomial("P", [x], degree - 1)
    program.require([P >= -1, P <= 1], given=x**2 <= k**2)
    return program.maximize(lead)


def build_van_der_pol(k=1):
    return {x: -y, y: x + ((x / k) ** 2 - 1) * y}, 3 * x**2 / 2 - x * y + y**2


def solve_van_der_pol(k=1, u=1):
    field, V = build_van_der_pol(k)
    program = SosProgram()
    rho, m = u * program.unknown("rho"), program.polynomial("m", [x, y], 2)
    program.require((x**2 + y**2) * (V - rho * k**2) + m * lie_derivative(V, field) >= 0)
    return program.maximize(rho)


def solve_alternation(rounds=12):
    (field, V), margin = build_van_der_pol(), (x**2 + y**2) / 10**6
    for _ in range(rounds):
        program = SosProgram()
        s = program.polynomial("s", [x, y], 4, lowest=2)
        program.require([s >= 0, -lie_derivative(V, field) - margin - s * (2 - V) >= 0])
        s = program.solve()(s)
        program = SosProgram()
        V = program.polynomial("V", [x, y], 4, lowest=2)
        program.require([margin <= V, -lie_derivative(V, field) - margin - s * (2 - V) >= 0])
        solution = program.solve()
        V = solution(V)
    return solution


def solve_lorenz(k=1, u=1, degree=4):
    field = {x: 10 * (y - x), y: x * (28 - z / k) - y, z: x * y / k - 8 * z / 3}
    program = SosProgram()
    C, V = u * program.unknown("C"), program.polynomial("V", [x, y, z], degree, lowest=1)
    program.require(C - (y / k) ** 2 / 72 - lie_derivative(V, field) >= 0)
    return program.minimize(C)


def solve_invariant_set(degree=6):
    quarter = Fraction(1, 4)
    field = {x: (x**2 + y**2 - quarter) * x, y: (y**2 + z**2 - quarter) * y, z: (y**2 + z**2 - quarter) * z}
    program = SosProgram()
    v, w = program.polynomial("v", field, degree - 2), program.polynomial("w", field, degree)
    program.require([v >= lie_derivative(v, field), w >= 0, w >= v + 1], given=[t**2 <= 1 for t in field])
    return program.minimize(integrate_over_box(w, dict.fromkeys(field, (-1, 1))))


def solve_cantelli(k=1, u=1):
    program = SosProgram()
    a, b, c = (u * program.unknown(name) for name in "abc")
    q = a + b * x / k + c * (x / k) ** 2
    program.require(q >= 0, given=[x >= 0, x <= 5 * k])
    program.require(q >= 1, given=[x >= 4 * k, x <= 5 * k])
    return program.minimize(a + b + 5 * c / 4)


def solve_barrier():
    program = SosProgram()
    B = program.polynomial("B", [x, y], 4)
    program.require(Fraction(1, 1000) <= B, given="(x + 1)^2 + (y + 1)^2 <= 0.16")
    program.require(B <= 0, given="(x - 1.5)^2 + y^2 <= 0.25")
    program.require(lie_derivative(B, {x: y, y: -x + x**3 / 3 - y}) <= 0)
    return program.solve()


def solve_rational_sum():
    numerators, q = [x**2 + y**2 - y * z, y**2 + x**2 * z, z**2 - x + y], 1 + x**2 + y**2 + z**2
    program = SosProgram()
    c = program.unknown("c")
    program.require(sum(p / (q + t**2) for p, t in zip(numerators, (x, y, z), strict=True)) >= c, given=q <= 2)
    return program.maximize(c)


def solve_contraction():
    field = {x: -x + y**2, y: -y}
    J = gradient([*field.values()], field)
    program = SosProgram()
    M, rate = program.matrix("M", 2, field, 2), program.parameter("r", 0, 5)
    program.require([M >> identity(2), J.T @ M + M @ J + lie_derivative(M, field) << -rate * M])
    return program.maximize(rate)


def solve_sos_convexity(k=1, u=1):
    program = SosProgram()
    c = u * program.unknown("c")
    program.require(hessian((x / k) ** 4 + y**4 + c * (x / k) ** 2 * y**2, [x, y]) >> 0)
    return program.maximize(c)


def solve_pendulum():
    s, c, w = variables("s c w")
    field = {s: c * w, c: -s * w, w: -4 * s - w / 5}
    program = SosProgram()
    V = program.polynomial("V", field, 2)
    program.require(substitute(V, {s: 0, c: 1, w: 0}) == 0)
    program.require([(1 - c + w**2) / 10 <= V, lie_derivative(V, field) <= -(s**2 + w**2) / 1000], s**2 + c**2 == 1)
    return program.solve()


# Each name maps to a function, its keyword arguments, and the optimum (None if there is no objective).
PROGRAMS = {
    "interval constant": (solve_interval_constant, {}, 1),
    "quartic maximum": (solve_quartic_maximum, {}, 10**8),
    "quartic minimum": (solve_quartic_minimum, {}, -(10**8)),
    **{f"Chebyshev {n}": (solve_chebyshev, {"degree": n}, 2 ** (n - 1)) for n in (14, 16, 20, 24)},
    **{f"Van der Pol {k}": (solve_van_der_pol, {"k": k}, 2.3044776) for k in (1, 100, 360)},
    "alternation": (solve_alternation, {}, None),
    **{f"Lorenz {n}": (solve_lorenz, {"degree": n}, value) for n, value in ((4, 1.25844), (6, 1.16938), (8, 1.1626))},
    **{f"invariant set {n}": (solve_invariant_set, {"degree": n}, value) for n, value in ((6, 3.437648), (12, 2.1003))},
    "Cantelli": (solve_cantelli, {}, 1 / 37),
    "barrier": (solve_barrier, {}, None),
    "rational sum": (solve_rational_sum, {}, -0.346510),
    "contraction": (solve_contraction, {}, 2),
    "SoS convexity": (solve_sos_convexity, {}, 6),
    "pendulum": (solve_pendulum, {}, None),
}
