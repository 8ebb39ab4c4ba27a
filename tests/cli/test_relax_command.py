"""`sospf relax`, as a shell sees it."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from sospf.cli.main import main

needs_csdp = pytest.mark.skipif(shutil.which("csdp") is None, reason="csdp is not installed (Debian: coinor-csdp)")
TRIANGLE = "given x^2 = 1\ngiven y^2 = 1\ngiven z^2 = 1\nminimize x*y + y*z + x*z\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("triangle.sos").write_text(TRIANGLE)
    points = np.concatenate([np.linspace(-1, 1, 12), np.linspace(19, 21, 11), [400]])
    np.savetxt("points.csv", points)


@pytest.fixture
def relax(capsys):
    def relax(arguments, code=0):
        assert main(["relax", *arguments.split()]) == code
        captured = capsys.readouterr()
        return captured.err if code == 2 else json.loads(captured.out) if "--json" in arguments else captured.out

    return relax


@pytest.mark.parametrize(("degree", "value"), [(2, -1.5), (4, -1)])
def test_a_file_is_solved(relax, degree, value):
    answer = relax(f"triangle.sos --degree {degree} --solve --json")
    assert (answer["status"], answer["value"]) == ("optimal", pytest.approx(value, abs=1e-6))


def test_the_report_comes_without_solving(relax):
    answer = relax("triangle.sos --degree 4 --dense --json")
    assert (answer["blocks"], answer["status"], answer["value"]) == ([10], "unknown", None)
    assert relax("triangle.sos --degree 4 --without sign-symmetry --json")["blocks"] == [7]
    assert re.search(r"equality reduction +1 +7", relax("triangle.sos --degree 4"))


@pytest.mark.parametrize(
    ("text", "status", "value"),
    [
        ("given x^2 <= 4\nmaximize 3*x + 1", "optimal", 7),
        ("given x^2 <= 4\nprove x <= 3", "optimal", 1),
        ("given x^2 <= 4\ngiven x >= 3", "infeasible", None),
        ("given x >= 10\ngiven z = x^4\nminimize z/10000", "optimal", 1),
        ("minimize x^4*y^2 + x^2*y^4 - 3*x^2*y^2 + 1", "unbounded", None),
    ],
)
def test_each_kind_of_file(relax, text, status, value):
    Path("problem.sos").write_text(text)
    answer = relax("problem.sos --solve --json")
    assert (answer["status"], answer["value"]) == (status, value and pytest.approx(value, abs=1e-5))


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("--system jia-vempala --t 2 --whiten --size 12", "feasible"),
        ("--system jia-vempala --t 2 --whiten --size 24", "infeasible"),
        ("--system hopkins --t 4 --size 12", "feasible"),
        ("--system hopkins --t 4 --size 15", "infeasible"),
        ("--system hopkins --t 2 --size 15 --sigma 10", "feasible"),
    ],
)
def test_systems_on_data(relax, arguments, status):
    assert relax(f"points.csv {arguments} --solve --json")["status"] == status


@pytest.mark.parametrize("outlier", [100, 200, 5000])
@pytest.mark.parametrize(("size", "status"), [(12, "feasible"), (24, "infeasible")])
def test_the_interior_solver_decides_alone_even_when_every_point_is_forced_in(relax, outlier, size, status):
    np.savetxt("far.csv", [*np.loadtxt("points.csv")[:-1], outlier])
    arguments = f"far.csv --system jia-vempala --whiten --size {size} --solver interior --solve --json"
    assert relax(arguments)["status"] == status


def test_out_of_time_is_unknown(relax):
    assert relax("points.csv --system hopkins --size 15 --solve --timeout 0.001 --json", 3)["status"] == "unknown"


def test_the_timeout_covers_building_without_solving(relax):
    answer = relax("points.csv --system hopkins --size 15 -o out.dat-s --timeout 0.001 --json", 3)
    assert "timed out after 0.001 s" in answer["reason"]
    assert answer.keys() == relax("triangle.sos --json").keys()
    assert not Path("out.dat-s").exists()


def csdp(path):
    return subprocess.run(["csdp", path, "solution"], capture_output=True, text=True, timeout=120).stdout


@needs_csdp
def test_the_exported_value_keeps_its_constant_and_sign(relax):
    Path("parabola.sos").write_text("minimize x^2 - 4*x + 9")
    relax("parabola.sos --degree 2 -o out.dat-s")
    assert float(re.search(r"Dual objective value: (\S+)", csdp("out.dat-s"))[1]) == pytest.approx(5, abs=1e-5)
    assert float(Path("solution").read_text().split()[1]) == pytest.approx(2, abs=1e-3)


@needs_csdp
@pytest.mark.parametrize(("size", "verdict"), [(12, "SDP solved"), (24, "SDP is dual infeasible")])
def test_csdp_agrees_on_a_hat(relax, size, verdict):
    relax(f"points.csv --system jia-vempala --whiten --size {size} -o out.dat-s")
    assert verdict in csdp("out.dat-s")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("points.csv --system jia-vempala --size 12", "--whiten"),
        ("points.csv --system jia-vempala --whiten", "--size"),
        ("points.csv --system hopkins --size 25", "more than the 24 points"),
        ("points.csv --system hopkins --size 5 --t 3", "even"),
        ("points.csv --system hopkins --size 5 --degree 2", "too low"),
        ("points.csv --system jia-vempala --whiten --size 5 --t 40", "too large"),
        ("points.csv", "--system"),
        ("triangle.sos --size 3", "--system"),
        ("triangle.sos --degree 1", "too low"),
        ("triangle.sos --with newton --without newton", "both"),
        ("absent.sos", "absent.sos"),
    ],
)
def test_bad_input_names_its_cause(relax, arguments, message):
    assert message in relax(arguments, 2)
