"""Run the proof scripts and freeze what they return: `python -m sospf.proofs.freeze [MODULE...]`."""

import argparse
import json
import pkgutil
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path

from sospf.kernel import Certificate, InputError
from sospf.runtime.files import write_atomically

from .evidence import HOME, Evidence, collect_lemma_files, compute_fingerprint


def find_modules() -> dict[str, str | Path]:
    """Map the name of each module, such as "lemma6", to its import path, or to its directory of lemma files."""
    modules: dict[str, str | Path] = {path.parent.name: path.parent for path in sorted(HOME.glob("*/*/*.sos"))}
    for module in pkgutil.walk_packages([str(HOME)], "sospf.proofs."):
        name = module.name.rpartition(".")[2]
        if modules.setdefault(name, module.name) != module.name:
            raise InputError(f"{modules[name]} and {module.name} would share certificates/{name}; rename one")
    del modules["freeze"]
    return modules


def collect_evidence(name: str) -> list[Evidence]:
    """Return the evidence that the module `name` declares, in source order."""
    if isinstance(location := find_modules()[name], Path):
        return collect_lemma_files(location)
    module = import_module(location)
    scripts = [value for value in vars(module).values() if getattr(value, "__module__", None) == module.__name__]
    return [item for script in scripts for item in getattr(script, "__dict__", {}).get("evidence", ())]


def build_certificate(item: Evidence) -> Certificate:
    claims = item.script(**item.arguments)
    return Certificate(claims if isinstance(claims, Sequence) else [claims])


def build_manifest_entry(item: Evidence, certificate: Certificate) -> dict[str, object]:
    """Return the manifest entry that links `certificate` to a catalogue statement."""
    return {
        "name": item.name,
        "about": item.about,
        "role": item.role,
        "caption": item.caption,
        "parameters": item.parameters,
        "fingerprint": compute_fingerprint(certificate.claims),
    }


def freeze(name: str, items: Iterable[Evidence], home: Path = HOME) -> list[Path]:
    """Replace the certificates and manifest of the module `name` under `home`. If a script fails, write nothing."""
    built = [(item, build_certificate(item)) for item in items]
    directory = home / "certificates" / name
    texts = {home / "certificates" / f"{item.name}.json": certificate.to_json() for item, certificate in built}
    records = [build_manifest_entry(item, certificate) for item, certificate in built]
    texts[home / "manifests" / f"{name}.json"] = json.dumps(records, indent=1, ensure_ascii=False) + "\n"
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, text)
    for stale in set(directory.glob("*.json")) - set(texts):
        stale.unlink()
    return list(texts)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m sospf.proofs.freeze", description="Freeze the proof scripts.")
    parser.add_argument("modules", nargs="*", metavar="MODULE", help="such as fact16 (default: all)")
    requested = [Path(name).stem for name in parser.parse_args(argv).modules]
    for name in requested:
        if name not in find_modules() or not collect_evidence(name):
            parser.error(f"no module {name!r} in {HOME} declares any evidence")
    for name in requested or find_modules():
        if items := collect_evidence(name):
            print(f"{name}: {len(freeze(name, items)) - 1} certificates", flush=True)


if __name__ == "__main__":
    main()
