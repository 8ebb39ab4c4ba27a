"""Problems with known answers, shared by the benchmarks and the tests."""

import json
from pathlib import Path
from typing import Any


def load_problems(name: str) -> list[dict[str, Any]]:
    """The rows of `prove` or `minimize`."""
    text = Path(__file__).with_name(f"{name}.jsonl").read_text(encoding="utf-8")
    return [json.loads(line) for line in text.splitlines()]
