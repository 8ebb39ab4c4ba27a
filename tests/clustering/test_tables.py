import itertools

import numpy as np
import pandas as pd
import pytest

from sospf import InputError, RobustClustering, certify
from sospf.datasets.labels import read_labels
from sospf.datasets.numbers import parse_column, parse_number
from sospf.datasets.points import read_table, select_coordinates
from sospf.datasets.writers import write_labels, write_points

POINTS = [[1.5, -2.0], [0.25, 1234.5], [3.0, 4.0]]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        path = tmp_path / "data.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2\n0.25,1234.5\n3,4",
        "\ufeffx,y\r\n1.5,-2\r\n\r\n0.25,1234.5\r\n,\r\n3,4\r\n",
        "x\ty\n1.5\t−2\n.25\t1.2345e3\n3\t4\n",
        "Results, May;\n\nx;y\n1,5;-2\n0,25;1.234,5\n3;4\n",
        "1,5;-2\n0,25;1234,5\n3;4\n",
        'x,y\n"1,5",-2\n"0,25","1234,5",\n3,4\n',
        'x, y\n1.5, -2\n0.25, "1,234.5"\n3, 4\nSource: the lab\n',
        "# x y\n  1.5   -2\n0.25 1234.5\n3 4\n",
        'id,name,x,y,label\n,,(m),(kg),\n7,"Lee, Ann",1.5,-2,0\n3,Bo,0.25,1234.5,1\n9,,3,4,0\n',
        "x,y\n-,-\n1.5,-2\n0.25,1234.5\n3,4\n",
        "x,y\nm/s,kg\n1.5,-2\n0.25,1234.5\n3,4\n",
        "day,x,y\n01.03.2024,1.5,-2\n02.03.2024,0.25,1234.5\n03.03.2024,3,4\n",
        "date,x,y\n45352,1.5,-2\n45360,0.25,1234.5\n45301,3,4\n",
        ",x,y\n0,1.5,-2\n4,0.25,1234.5\n9,3,4\n",
        "#1,1.5,-2\n#2,0.25,1234.5\n#3,3,4\n",
        "0,1\n1.5,-2\n0.25,1234.5\n3,4\n",
        '"x" "y"\n"a" 1.5 -2\n"b" 0.25 1234.5\n"c" 3 4\n',
    ],
)
def test_files_as_people_save_them(saved, text):
    assert read_table(saved(text)).points.tolist() == POINTS


def test_it_says_which_columns_it_used(saved):
    path = saved(",x,kind,y\n" + "".join(f"{i},{i * i}.5,a,{7 - 2 * i}\n" for i in range(6)))
    assert read_table(path).format_summary() == "6 rows; columns used: x, y; ignored: column 1 (id), kind (text)"
    assert read_table(path, ["y", "1"]).points[1].tolist() == [5, 1]
    with pytest.raises(InputError, match="no column 'z'"):
        read_table(path, ["z"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n1,2\n\n3,\n5,6\n", "line 4, y: missing value"),
        ("1,\n3,4\n5,6\n", "line 1, column 2: missing value"),
        ("x,y\n1,2\nNA,NA\n", "line 3, x: missing value"),
        ("x,y\n1,abc\n3,4\n5,6\n", "line 2, y: 'abc' is not"),
        ("x,y\n1,2\n3,1e999\n5,6\n", "line 3, y: '1e999' is not a finite"),
        ("x,y\n1,2\nbreak\n3,4\n5,6\n", "line 3"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3: 3 cells"),
        ("name,x\na,1\nb,2\nTotal,3\n", "summary row"),
        ("x\ty\n1,234\t5\n6\t7\n", "decimals or thousands"),
        ("x\n1,5\n2,25\n", "one with decimal commas"),
        ("a,b\n1,2\n#N/A,#N/A\n3,4\n", "line 3, a: missing value"),
        ("a,b,c,d\n0.1,0.2,,\n1,2,3,4\n5,6,7,8\n", "line 2, c: missing value"),
        ("name,x,y\nAnn,absent,ill\nBo,1,2\nCy,3,4\n", "line 2, x: 'absent'"),
        ("name,x,y\nAnn,-,-\nBo,1,2\nCy,3,4\n", "line 2, x: missing value"),
        ("name,x,y\nBo,1,2\nCy,3,4\nAnn Lee,,\n", "line 4, x: missing value"),
        ('name,x\n"a\nb",1\nc,\nd,2\n', "line 4, x: missing value"),
        ("name,x\na,1\nb,3\nMean,2\nStd,1\n", "line 4: 'Mean' marks a summary row"),
        ("x,y\n1,2\n5,3\n2,2\n4,1\n12,8\n", "line 6: a summary row"),
        ("a;b\n0,5;1.125\n1,5;2.125\n", "line 2: .* '1.125' may mark decimals or thousands"),
        ('x,y\n1,2\n"3,4\n5,6\n', "unbalanced quotes"),
        ("x,y\n1,2\n3\x005,4\n", "line 3: NUL"),
        ("n,x\n" + "".join(f"{i * i},0.{i}\n" for i in range(12)), "'n' may be a row id .* --columns"),
        ("", "no column of numbers"),
        (b"x\n\xff\n", "not UTF-8"),
    ],
)
def test_bad_files_are_refused_with_the_cause(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_table(saved(text))


@pytest.mark.parametrize("suffix", ["csv", "tsv", "npy"])
def test_what_is_written_is_read_exactly(tmp_path, suffix):
    points, labels = np.random.default_rng(0).normal(size=(1500, 3)), np.array([0, -1, 2])
    write_points(tmp_path / f"x.{suffix}", points)
    write_labels(tmp_path / f"y.{suffix}", labels)
    assert (read_table(tmp_path / f"x.{suffix}").points == points).all()
    assert (read_labels(tmp_path / f"y.{suffix}", 3) == labels).all()


@pytest.mark.parametrize(
    ("values", "cause"),
    [(np.array([{}]), "Python objects"), (np.array([[1, np.nan]]), "row 1, column 2"), (np.ones((2, 2, 2)), "matrix")],
)
def test_bad_arrays_are_refused(tmp_path, values, cause):
    np.save(tmp_path / "x.npy", values)
    with pytest.raises(InputError, match=cause):
        read_table(tmp_path / "x.npy")


@pytest.mark.parametrize(
    "text",
    [
        "0\n1\n0\n-1\n",
        "0,1,0,-1",
        "A title\ny\n0.0\n1.0\n0\n-1\n",
        "cluster;id\n0;1\n1;2\n0;3\n-1;4\n",
        ",0\n0,0\n1,1\n2,0\n3,-1\n",
    ],
)
def test_labels(saved, text):
    assert read_labels(saved(text), 4).tolist() == [0, 1, 0, -1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("label\n0\n1\n", "2 labels"), ("a\nb\na\nb\n", "4 labels"), ("0\n0.5\n1\n", "label 2"), ("0\nx\n1\n", "label 2")],
)
def test_bad_labels(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_labels(saved(text), 3)


@pytest.mark.parametrize("mark", ".,")
def test_parse_column_agrees_with_parse_number(mark):
    cells = ["".join(letters) for size in range(5) for letters in itertools.product("10.,e-_", repeat=size)]
    cells += ["1e999", "nan", "1 000"]
    actual = [parse_column(np.array([cell], dtype="T"), mark)[0] for cell in cells]
    assert np.isfinite(actual).sum() > 100
    np.testing.assert_array_equal(actual, np.array([parse_number(cell, mark) for cell in cells], dtype=float))


@pytest.mark.parametrize(
    "text",
    [
        "country,2019,2020\nc0,0.13,-0.13\nc1,10.64,0.1\nc2,0.5,0.7\n",
        "0,1\n101,98\n206,101\n99,97\n",
        "400.5,401,401.5\n0.1,0.5,0.2\n0.3,0.1,0.9\n0.2,0.2,0.4\n",
    ],
)
def test_ambiguous_header_requires_an_option(saved, text):
    with pytest.raises(InputError, match=r"line 1: .* --header or --no-header"):
        read_table(saved(text))
    assert len(read_table(saved(text), has_header=True).points) == 3
    assert len(read_table(saved(text), has_header=False).points) == 4


def test_skipped_lines_are_reported(saved):
    assert read_table(saved("Title\nx,y\n1.5,2\n,\n# note\n3,4\n\n")).skipped_lines == [1, 4, 5]


def test_header_without_a_name_for_row_names_is_aligned(saved):
    assert read_table(saved('"x","y"\n"1",1.5,-2\n"3",0.25,7\n'), ["x"]).points.tolist() == [[1.5], [0.25]]


def test_decimal_mark_option_resolves_thousands(saved):
    assert read_table(saved("a;b\n0,5;1.125\n"), decimal_mark=",").points.tolist() == [[0.5, 1125]]


def test_measurement_named_index_is_used(saved):
    assert read_table(saved("body mass index,height\n20,169.8\n31,170.1\n20,171\n")).points.shape == (3, 2)


def test_xlsx_sheets_dates_and_error_cells(tmp_path):
    path = tmp_path / "data.xlsx"
    frame = pd.DataFrame(POINTS, columns=["x", "y"]).assign(day=pd.date_range("2024-03-01", periods=3))
    with pd.ExcelWriter(path, engine="openpyxl") as writer:
        frame.to_excel(writer, sheet_name="valid", startrow=2, startcol=1)
        pd.DataFrame({"x": [1.5, "#N/A", 2]}).to_excel(writer, sheet_name="invalid", index=False)
    assert read_table(path, sheet="valid").points.tolist() == POINTS
    with pytest.raises(InputError, match="row 3, x: missing value"):
        read_table(path, sheet="invalid")
    with pytest.raises(InputError, match="--sheet"):
        read_table(path)
    path.write_text("x,y")
    with pytest.raises(InputError, match="not a valid"):
        read_table(path)


def test_dataframes_and_files_share_the_column_rule(saved):
    expected = np.arange(60) % 2
    points = np.random.default_rng(0).normal(size=(60, 2)) + [12, 0] * expected[:, None]
    frame = pd.DataFrame(points, columns=["x", "y"]).assign(id=np.arange(60) * 7, label=np.arange(60) // 30, name="a")
    with pytest.warns(UserWarning, match=r"id \(id\), label \(labels\), name"):
        model = RobustClustering(2, noise=0, random_state=0).fit(frame)
    assert list(model.feature_names_in_) == read_table(saved(frame.to_csv())).columns == ["x", "y"]
    assert (model.predict(frame) == model.labels_).all()
    assert ((model.labels_ != model.labels_[0]) == expected).all()
    assert list(select_coordinates(frame, ["id", "x"])) == ["id", "x"]


def test_labels_keep_their_names_and_are_joined_by_id(saved):
    keys = read_table(saved("ID,x\n7,0.5\n3,1.5\n9,2.5\n4,1\n")).keys
    assert read_labels(saved("id,kind\n3,b\n4,-1\n7,a\n9,a\n"), 4, keys).tolist() == ["a", "b", "a", -1]
    with pytest.raises(InputError, match="same unique values of 'id'"):
        read_labels(saved("id,kind\n3,b\n5,b\n7,a\n9,a\n"), 4, keys)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("A\nB\na\nB\n", "'A' .* and 'a'"),
        ("id,label\n2,0\n1,1\n3,0\n4,1\n", "no such column to join on"),
        ("id,label\n1,\n2,\n3,\n4,\n", "label 1 is ''"),
        ("id\n1\n2\n3\n4\n", "no label column"),
        ("kind\na\nb\na\n", "a header or a label"),
        ("label,class\n0,1\n1,1\n0,0\n1,0\n", "--label-column"),
    ],
)
def test_ambiguous_labels_are_refused(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_labels(saved(text), 4)


def test_certify_applies_the_column_and_label_rules():
    frame = pd.DataFrame({"id": [1, 2, 3, 4], "x": [0.5, 9.5, 0.25, 9.0]})
    with pytest.warns(UserWarning, match="ignored columns: id"), pytest.raises(InputError, match=r"'A' .* and 'a'"):
        certify(frame, ["A", "B", "a", "B"])
    with pytest.raises(InputError, match="another order"):
        certify(frame, pd.Series([0, 1, 0, 1])[::-1])
