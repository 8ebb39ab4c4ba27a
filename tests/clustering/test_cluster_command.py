import json

import numpy as np
import pytest

from benchmarks.problems.mixtures import compute_accuracy
from sospf.cli.main import main
from sospf.datasets.labels import read_labels


@pytest.fixture
def sospf(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line):
        return main(line.split()), *capsys.readouterr()

    return run


@pytest.mark.parametrize(("shape", "d"), [("pancakes", 1), ("spheres", 2), ("concentric", 6)])
def test_sample_cluster_and_plot(sospf, tmp_path, shape, d):
    assert sospf(f"sample --shape {shape} -n 400 -d {d} -k 2 -o data.csv --labels truth.csv")[0] == 0
    code, out, err = sospf("cluster data.csv -k 2 -o labels.csv --plot picture.svg --json")
    answer = json.loads(out)
    assert (code, err) == (0, "")
    assert answer["labels"] == read_labels("labels.csv", 400).tolist()
    assert compute_accuracy(read_labels("truth.csv", 400), np.array(answer["labels"])) > 0.96
    assert np.shape(answer["covariances"]) == (2, d, d) and sum(answer["weights"]) == pytest.approx(1)
    assert answer["tests"][0]["d"]["verdict"] == "holds"
    assert "sorted by cluster" in (tmp_path / "picture.svg").read_text(encoding="utf-8")


def test_labels_line_up_with_the_rows_of_a_spreadsheet(sospf, tmp_path):
    rows = [f"{i};p{i};{(i % 2) * 50 + i / 7:.2f}".replace(".", ",") for i in range(20)]
    (tmp_path / "data.csv").write_text("\n".join(["Survey;;", "id;name;$\\size$", *rows[:9], ";;", *rows[9:]]))
    code, out, _ = sospf("cluster data.csv -k 2 -o labels.csv --plot picture.png")
    assert code == 0 and "columns used: $\\size$; ignored: id (id), name (text)" in out
    assert compute_accuracy(np.arange(20) % 2, read_labels("labels.csv", 20)) == 1


def test_timeout_gives_null_and_exit_3(sospf):
    sospf("sample -o data.npy")
    code, out, err = sospf("cluster data.npy -k 3 --timeout 0.001 --json")
    assert (code, json.loads(out)["labels"]) == (3, None) and "timeout of 0.001 s" in err


def test_reaching_the_noise_bound_is_reported(sospf):
    sospf("sample -n 200 -d 2 -k 2 --shape spheres --noise 0.2 -o data.npy")
    code, out, err = sospf("cluster data.npy -k 2 --json")
    assert code == 0 and "noise = 0.05 was reached" in err and json.loads(out)["warning"] in err


def test_unidentified_clusters_give_null_and_exit_3(sospf, tmp_path):
    sospf("sample -n 60 -d 1 -k 2 --noise 0 -o data.npy")
    code, out, err = sospf("cluster data.npy -k 2 --method jia-vempala --no-objective -o labels.csv --json")
    assert (code, json.loads(out)["labels"]) == (3, None)
    assert "does not identify these clusters" in err and not (tmp_path / "labels.csv").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("cluster data.csv -k 2 -o data.csv", "overwritten"),
        ("cluster data.csv -k 2 --plot picture.txt", "format"),
        ("cluster data.csv -k 2 -o absent/labels.csv", "no such directory"),
        ("cluster data.csv -k 30", "too few points"),
        ("cluster absent.csv -k 2", "absent.csv"),
        ("sample -n 99999999999", "at most"),
    ],
)
def test_bad_commands_exit_2(sospf, line, cause):
    sospf("sample -n 20 -o data.csv")
    code, _, err = sospf(line)
    assert code == 2 and cause in err
