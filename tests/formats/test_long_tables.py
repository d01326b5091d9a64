"""Arrow must make of a file exactly what the plain reader does."""

import math
import random
import struct
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from vitruv.errors import SetupError
from vitruv.formats import long_tables, tables
from vitruv.formats.long_tables import open_long_table
from vitruv.formats.tables import read_table

COLUMNS = ["x", "flag"]
ODD_CELLS = [
    *("", " ", "nan", "-inf", "N/A", "TRUE", "false", " True ", "tr ue", "xtrue", "-", ".", "e5", "1e", "1e+", "1_0"),
    *("1e999", "1e-999", "-0", "-0.0", "+.5", "5.", "1e00005", "#DIV/0!", "\u22122", "\u0661\u0662", "7\xa0", "\t7"),
    *("0x10", "1d3", "é", 'a"b', "9007199254740993", "1" * 30, "0." + "0" * 30 + "1", "3 ", "2E+3", "a\0", "1\x1c"),
]
FAULTS = ["87%", "1 200", "1.2.3", "(3)", "1,234", "0,5", "0.5", "1,2e", ",5", "1-"]


@pytest.fixture(autouse=True)
def always_scanned(monkeypatch):
    monkeypatch.setattr(long_tables, "WORTH_ARROW", 0)
    monkeypatch.setattr(long_tables, "MOST_TITLE_ROWS", 3)


def plain(path):
    table = read_table(path, ["case"])
    keys, numbers = zip(table.names("case"), table.texts("seed"), strict=True), table.numbers(COLUMNS, ["flag"])
    return list(zip(table.lines, keys, *(map(repr, numbers[name].tolist()) for name in COLUMNS), strict=True))


def scanned(path):
    with open_long_table(path, ["case"], ["case", "seed"]) as table:
        return sorted(
            (line, table.keys[key], *map(repr, numbers))
            for piece in table.pieces(COLUMNS, ["flag"])
            for line, key, numbers in zip(piece.lines.tolist(), piece.keys, piece.numbers.T.tolist(), strict=True)
        )


def outcome(read, path):
    try:
        return read(path)
    except SetupError as error:
        return str(error)


def random_file(rng):
    """A messy table with at most one fault, so that both readers must name the same one."""
    separator, mark = rng.choice(",;\t|"), rng.choice("..,")
    names = ["case", "x", "flag", "note", *["seed"] * rng.randrange(2)]
    rng.shuffle(names)

    def cell(name):
        if name == "note":
            return rng.choice(["", "ok", "1.5", 'say "hi"', "a,b;c", "two\nlines"][: rng.choice([3, 3, 3, 6])])
        if name in ("case", "seed"):
            return rng.choice(["a", "a ", "b", "001", "1", "NA", "café", "cafe\u0301", 'q"r', "x,y", "case"])
        number = rng.choice(["%.3f", "%r", "%.18e", "%d", "%.25f"]) % (rng.gauss(0, 1) * 10 ** rng.randrange(-3, 5))
        return (rng.choice(ODD_CELLS) if rng.random() < 0.2 else number).replace(".", mark).removesuffix(",")

    def saved(cells):
        quoted = [
            '"' + text.replace('"', '""') + '"' if set(text) & {separator, "\n"} or rng.random() < 0.1 else text
            for text in cells
        ]
        return separator.join(" " * (rng.random() < 0.05) + text for text in quoted) + separator * rng.randrange(2)

    rows = [{name: cell(name) for name in names} for _ in range(rng.randrange(1, 25))]
    fault = rng.randrange(12)
    if fault < 2:
        rng.choice(rows).update({"x": rng.choice(FAULTS)} if fault else {"case": ""})
    lines = [saved(list(row.values())[: rng.choice([9, 9, 9, names.index("case") + 1])]) for row in rows]
    extra = ["", " ", separator * 3, separator.join(names)]
    for line in rng.sample(extra, 2) + {2: [separator * 7 + "1"], 3: ['"a"b'], 4: ['"a" ']}.get(fault, []):
        lines.insert(rng.randrange(len(lines) + 1), line)
    text = "\n".join([*["A title"] * rng.randrange(2), separator.join(names), *lines]) + "\n" * rng.randrange(2)
    return ("\ufeff" * rng.randrange(2) + text.replace("\n", rng.choice(["\n", "\r\n", "\r"]))).encode()


def test_messy_files_give_the_same_rows_or_the_same_message(tmp_path, monkeypatch):
    path, refused = tmp_path / "steps.csv", 0
    for seed in range(500):
        rng = random.Random(seed)
        monkeypatch.setattr(long_tables, "LARGE_BLOCK", rng.choice([1, 100, 10_000]))
        monkeypatch.setattr(long_tables, "SMALL_BLOCK", rng.choice([1, 1, 50]))
        path.write_bytes(random_file(rng))
        expected = outcome(plain, path)
        assert outcome(scanned, path) == expected, seed
        refused += isinstance(expected, str)
    assert 50 < refused < 250


def hard_numbers(rng):
    value = struct.unpack("d", rng.randbytes(8))[0] if rng.random() < 0.2 else rng.lognormvariate(0, 20)
    if not math.isfinite(value):
        return []
    halfway = (Decimal(value) + Decimal(math.nextafter(value, 0))) / 2
    near = [f"{halfway:.{digits}e}" for digits in (15, 16, 17, 18, 19, 26)]
    return [repr(value), f"{value:.18e}", f"{value:.6g}", str(2**53 + rng.getrandbits(rng.randrange(1, 66))), *near]


def test_every_number_is_rounded_as_python_rounds_it(tmp_path):
    rng = random.Random(0)
    cells = [cell for _ in range(1000) for cell in hard_numbers(rng)]
    (tmp_path / "steps.csv").write_text("case,x,flag\n" + "".join(f"a,{cell},0\n" for cell in cells))
    assert [x for _, _, x, _ in scanned(tmp_path / "steps.csv")] == [repr(float(cell)) for cell in cells]


@pytest.mark.parametrize(
    "line", ["a,0,{x!r},True", '"a","0","{x:.18e}",nan', "a, 0, {x:.4f}, ,,\r\r", 'a,0,"{comma}",']
)
def test_usual_lines_do_not_fall_to_the_slow_reader(tmp_path, monkeypatch, line):
    parsed, parse = [], tables.parse_number
    monkeypatch.setattr(tables, "parse_number", lambda cell: parsed.append(cell) or parse(cell))
    values = np.random.default_rng(0).lognormal(0, 3, 2000).tolist()
    lines = [line.format(x=x, comma=repr(x).replace(".", ",")) for x in values]
    (tmp_path / "steps.csv").write_text("\n".join(["case,seed,x,flag", *lines, ""]))
    assert len(scanned(tmp_path / "steps.csv")) == 2000
    assert len(parsed) < 20


@pytest.mark.parametrize(
    ("tail", "message"),
    [
        (b"a;1,234;1\n", "line 3002.*decimals or thousands"),
        (b"a;1,25;1\n" + b"a;1;1\n" * 3000 + b"a;1;0.5\n", "line 3002.*`flag` on line 6003"),
        (b'a;"1;1\na;1;1\n', "line 3002.*quotes"),
        (b"caf\x81;1;1\n", "Save it as UTF-8"),
    ],
    ids=["thousands", "both marks", "open quote", "encoding"],
)
def test_a_fault_far_down_is_refused_with_its_line(tmp_path, monkeypatch, tail, message):
    monkeypatch.setattr(long_tables, "LARGE_BLOCK", 4096)
    (tmp_path / "steps.csv").write_bytes(b"case;x;flag\n" + b"a;1;1\n" * 3000 + tail)
    with pytest.raises(SetupError, match=message):
        scanned(tmp_path / "steps.csv")


@pytest.mark.parametrize("as_text", [False, True])
def test_parquet_gives_the_rows_of_the_same_csv(tmp_path, monkeypatch, as_text):
    monkeypatch.setattr(long_tables, "PARQUET_ROWS", 3)
    frame = pd.DataFrame({"Flag": [True, False, None, True] * 2, "x": [0.1, None, math.inf, -2] * 2})
    frame = frame.assign(case=pd.Categorical(list("aabbcabc")), seed=pd.array([0, 1, None, 2] * 2, "Int64"))
    frame.to_csv(tmp_path / "steps.csv", index=False)
    frame.astype({"x": "str" if as_text else float}).to_parquet(tmp_path / "steps.parquet")
    assert scanned(tmp_path / "steps.parquet") == plain(tmp_path / "steps.csv")


def test_a_large_table_is_read_without_pandas_and_a_small_one_without_arrow(tmp_path):
    (tmp_path / "small").write_text("case,x\na,1.5\n")
    (tmp_path / "large").write_text("case,x\n" + "a,1.5\nb,\n" * 150_000)
    pd.DataFrame({"case": ["a", "b"], "x": [1, None]}, dtype="object").to_parquet(tmp_path / "parquet")
    script = """
import sys, pathlib
from vitruv.formats.long_tables import open_long_table
for name in ("small", "large", "parquet"):
    with open_long_table(pathlib.Path(name), ["case"], ["case"]) as table:
        rows = sum(len(piece.lines) for piece in table.pieces(["x"], threads=True))
    print(rows, *{"pyarrow", "pandas"} & {*sys.modules})
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["1", "300000 pyarrow", "2 pyarrow"]
