"""Imports run one way, and the kernel is fenced."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import sospf

PACKAGE = Path(__file__).parent.parent / "sospf"
LAYERS = """kernel algebra sdp runtime language compiler rounding local_search prover tactics derivation optimization
datasets clustering proofs export cli""".split()  # noqa: SIM905


def parse_modules(layer):
    """Yield the name, package and syntax tree of each module of `layer`."""
    directory = PACKAGE.parent / layer if layer == "proofs" else PACKAGE / layer
    assert directory.is_dir()
    for path in directory.rglob("*.py"):
        package = ".".join(["sospf", layer, *path.parent.relative_to(directory).parts])
        yield f"{package}.{path.stem}".removesuffix(".__init__"), package, ast.parse(path.read_bytes())


def list_nodes(layer):
    return [node for _, _, tree in parse_modules(layer) for node in ast.walk(tree)]


def iterate_imports(package, tree):
    """Yield the qualified name of every import in `tree`, late imports included."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


def collect_imports(layer):
    return {name for _, package, tree in parse_modules(layer) for name in iterate_imports(package, tree)}


def layers_imported_by(layer):
    return {name.split(".")[1] for name in collect_imports(layer) if name.startswith("sospf.")} - {"__version__"}


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_one_way(layer):
    assert layers_imported_by(layer) <= set(LAYERS[: LAYERS.index(layer) + 1])


def test_every_package_is_a_layer():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS) - {"proofs"}


def test_modules_have_no_import_cycle():
    modules = {name: (package, tree) for layer in LAYERS for name, package, tree in parse_modules(layer)}
    graph = {
        module: {name if name in modules else name.rpartition(".")[0] for name in iterate_imports(*source)}
        for module, source in modules.items()
    }
    TopologicalSorter(graph).prepare()  # Raises CycleError.


def test_public_names_resolve_and_are_visible_to_dir():
    assert {"prove", "Lemma", "holder", "SospfError"} <= set(sospf.__all__) <= set(dir(sospf))
    values = [getattr(sospf, name) for name in sospf.__all__]
    exceptions = [value for value in values if isinstance(value, type) and issubclass(value, Exception)]
    assert [exception for exception in exceptions if not issubclass(exception, sospf.SospfError)] == []


def test_sdp_imports_only_algebra_and_the_kernel():
    assert layers_imported_by("sdp") <= {"sdp", "algebra", "kernel"}


def test_the_kernel_imports_only_the_standard_library_and_flint():
    assert {name.split(".")[0] for name in collect_imports("kernel")} - sys.stdlib_module_names == {"flint", "sospf"}


def test_the_kernel_contains_no_float():
    assert not [
        node for node in list_nodes("kernel") if isinstance(node, ast.Constant) and isinstance(node.value, float)
    ]
    assert not [node for node in list_nodes("kernel") if isinstance(node, ast.Name) and node.id == "float"]


@pytest.mark.parametrize("layer", LAYERS)
def test_nothing_evaluates_text_as_code(layer):
    calls = [node.func for node in list_nodes(layer) if isinstance(node, ast.Call)]
    names = {getattr(function, "id", getattr(function, "attr", None)) for function in calls}
    assert names.isdisjoint({"eval", "exec", "sympify", "parse_expr"})


def test_checking_loads_no_numerical_library():
    script = "import sys, sospf.cli.main, sospf.cli.check; sospf.check; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "flint" in loaded
    assert set(loaded).isdisjoint({"numpy", "scipy", "sympy", "cvxpy", "clarabel", "scs", "rich"})
