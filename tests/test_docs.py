"""The manual's examples run and print what it shows, its links resolve, and its API reference is current."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.api_reference import API_PAGE, generate_api_reference

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w+)(?: (\S+))?\n(.*?)^```$", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ sospf (.*?)(?:[ ]+# exit (\d).*)?\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def normalize_output(text):
    """Round decimals to 6 digits, since the last digits depend on the platform."""
    return re.sub(r"\d+\.\d+", lambda match: f"{float(match[0]):.6g}", text).strip()


def list_examples(page):
    """The Python and console blocks, and those that name a file for later ones to read."""
    fences = FENCE.findall(page.read_text(encoding="utf-8"))
    return [fence for fence in fences if fence[0] in ("python", "console") or fence[1]]


@pytest.mark.parametrize("page", [page for page in PAGES if list_examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for language, filename, text in list_examples(page):
        if filename:
            Path(filename).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        else:
            for arguments, code, expected_output in COMMAND.findall(text.replace("\\\n", " ")):
                command = [sys.executable, "-m", "sospf", *shlex.split(arguments, comments=True)]
                process = subprocess.run(command, capture_output=True, text=True)
                assert process.returncode == int(code or 0), f"sospf {arguments}\n{process.stdout}\n{process.stderr}"
                assert "Traceback" not in process.stderr
                # The shown output is a prefix of the actual output, and "..." matches any text.
                pattern = ".*".join(map(re.escape, normalize_output(expected_output).split("...")))
                output = normalize_output(process.stdout or process.stderr)
                assert re.match(pattern, output, re.DOTALL), f"sospf {arguments}\n{output}"


def test_api_reference_is_current():
    assert API_PAGE.read_text(encoding="utf-8") == generate_api_reference(), "run python -m tests.api_reference"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"`[^`]*`", "", FENCE.sub("", page.read_text(encoding="utf-8")))
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)(?:#[^)]*)?\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
