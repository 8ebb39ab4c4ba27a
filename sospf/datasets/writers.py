"""Write points and labels as CSV, TSV, .xlsx or .npy, by the file name's suffix."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

from sospf.kernel.errors import InputError
from sospf.runtime.files import write_atomically

_MAX_WORKSHEET_SHAPE = (2**20 - 1, 2**14)


def format_csv(points: np.ndarray) -> str:
    return _to_frame(points).to_csv(index=False, lineterminator="\n")


def write_points(path: str | Path, points: np.ndarray) -> None:
    _write_table(Path(path), points, _to_frame(points))


def write_labels(path: str | Path, labels: np.ndarray) -> None:
    _write_table(Path(path), labels, pd.DataFrame({"label": labels}))


def _to_frame(points: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(points, columns=[f"x{index + 1}" for index in range(points.shape[1])])


def _write_table(path: Path, values: np.ndarray, frame: pd.DataFrame) -> None:
    buffer = io.BytesIO()
    match path.suffix.lower():
        case ".npy":
            np.save(buffer, values)
        case ".xlsx":
            if np.greater(frame.shape, _MAX_WORKSHEET_SHAPE).any():
                raise InputError(f"{path}: the shape {frame.shape} exceeds a worksheet's {_MAX_WORKSHEET_SHAPE}")
            frame.to_excel(buffer, index=False, engine="openpyxl")
        case suffix:
            frame.to_csv(buffer, sep="\t" if suffix == ".tsv" else ",", index=False, lineterminator="\n")
    write_atomically(path, buffer.getvalue())
