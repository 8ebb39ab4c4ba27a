"""Generate docs/api.md from the docstrings: `python -m tests.api_reference`."""

import inspect
import re
from annotationlib import Format
from pathlib import Path

import sospf

API_PAGE = Path(__file__).parent.parent / "docs" / "api.md"
HEADER = "# API reference\n\nImport every name from `sospf`. `python -m tests.api_reference` generates this page.\n\n"


def format_entry(name, value, level):
    if inspect.isfunction(value):
        signature = inspect.signature(value, annotation_format=Format.STRING)
        parameters = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
        name += re.sub(r"<[^<>]* at 0x\w+>", "...", str(inspect.Signature(parameters)))
    docstring = inspect.cleandoc(value.__doc__ or "")
    return f"{'#' * level} `{name}`\n\n" + (f"```text\n{docstring}\n```\n\n" if docstring else "")


def generate_api_reference():
    entries = [HEADER]
    for name in sorted(sospf.__all__, key=str.lower):
        value = getattr(sospf, name)
        entries.append(format_entry(name, value, 2))
        for key, member in vars(value).items() if inspect.isclass(value) else ():
            if not key.startswith("_") and (inspect.isroutine(member) or isinstance(member, property)):
                member = getattr(member, "__func__", member)
                if member.__doc__:
                    entries.append(format_entry(f"{name}.{key}", member, 3))
    return "".join(entries).rstrip() + "\n"


if __name__ == "__main__":
    API_PAGE.write_text(generate_api_reference(), encoding="utf-8")
