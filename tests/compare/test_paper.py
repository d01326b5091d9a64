"""The table as papers print it, rows by group, and rows typed in from papers."""

import csv
import io
import json
import re
import tomllib
from dataclasses import replace

import numpy as np
import pytest
from compare.tracks import COLUMNS
from documents import text_of

import vitruv
from vitruv.harness import PaperColumn, PaperTable
from vitruv.harness.contract.registry import find_protocol, protocol_names
from vitruv.harness.running.examples import example_options, write_example

STEPS = np.arange(20.0)


@pytest.fixture
def runs(track):
    """Their two seeds have 10 and 8, and 12 and 11, of 20 errors under 10."""
    return [track.run("base", STEPS, STEPS + 2), track.run("ours", STEPS * 0.85, STEPS * 0.95)]


def rows_of(latex):
    return [line.removesuffix(r" \\").split(" & ") for line in latex.splitlines() if line.endswith(r" \\")]


def typed(tmp_path, metrics, more=""):
    (file := tmp_path / "papers.toml").write_text(
        f'[[row]]\nname = "MDM"\ncitation = "X"\n{more}\n[row.metrics]\n{metrics}', "utf-8"
    )
    return file


def test_the_papers_table_has_its_columns_scale_decimals_and_spread(runs, cli):
    latex = cli("compare", *(run.path for run in runs), "--paper", "--format", "latex").out

    headers, headings, real, base, ours = rows_of(latex)

    assert headers == ["", r"\multicolumn{1}{c}{Share}", "", ""]
    assert all(part in " ".join(headings) for part in (r"Near $\uparrow$", r"E\textsubscript{pos}", r"$\rightarrow$"))
    assert real == ["Real", "--", r"$0.00^{\pm.00}$", r"$2.00^{\pm.00}$"]
    assert base[:3] == ["base", rf"$0.450^{{\pm{f'{1.96 * 0.05 / 2**0.5:.3f}'[1:]}}}$", "10.50"]
    assert ours[1:3] == [r"$\textbf{0.575}^{\pm.035}$", r"\textbf{8.55}"]
    assert "textbf" not in ours[3]
    assert "released code defines Share Near" in latex
    assert "pilot" not in latex


def test_every_format_prints_it_and_for_one_run_too(runs):
    alone = vitruv.compare(runs[:1])
    assert "0.450 ±.069" in alone.table(paper=True)
    assert "| 0.450<sup>±.069</sup> | 10.50 |" in alone.table("markdown", paper=True)
    assert list(csv.DictReader(io.StringIO(alone.table("csv", paper=True))))[1]["Share Near ↑ ±"] == "0.069"
    assert json.loads(alone.table("json", paper=True))["tables"][0]["rows"][1]["cells"][0]["value"] == "0.450"


def test_a_run_of_the_real_data_comes_first_and_is_never_bold(runs, track):
    comparison = vitruv.compare([*runs, track.run("Real", STEPS / 100)])
    rows = rows_of(comparison.table("latex", paper=True))[2:]
    assert [(row[0], "textbf" in row[2]) for row in rows] == [("Real", False), ("base", False), ("ours", True)]


def test_the_default_latex_is_one_tabular_of_main_metrics_with_one_column_of_coverage(runs, track):
    comparison = vitruv.compare([*runs, track.run("lossy", np.where(STEPS < 2, np.nan, STEPS))])
    latex, bare = comparison.table("latex"), comparison.table("latex", intervals=False)
    assert [row[-1] for row in rows_of(latex)] == ["Coverage", "--", "40/40", "40/40", "18/20"]
    assert (len(rows_of(latex)[0]), "Error" in latex, "cored on" in latex) == (3, True, False)
    assert [bool(re.search(r"\[\d", text)) for text in (latex, bare, comparison.table(intervals=False))] == [1, 0, 0]


def test_rows_by_group_hold_each_groups_own_mean(runs, cli):
    def compared(*options):
        return cli("compare", *(run.path for run in runs), "--by", "side", *options).out

    lines = [row for row in csv.DictReader(io.StringIO(compared("--format", "csv"))) if row["metric"] == "error"]
    assert [(row["group"], round(float(row["value"]), 9)) for row in lines[:3]] == [("", 10.5), ("l", 10), ("r", 11)]
    assert re.search(r"^r +base +11\.00", compared(), re.MULTILINE)
    assert "| l | ours | **8.10**" in compared("--format", "markdown")
    rows = rows_of(compared("--paper", "--format", "latex"))
    assert [row[0] for row in rows[1:]] == ["Side", "l", "r", "all"]
    assert (rows[2][2], rows[2][5]) == ("10.00", r"\textbf{8.10}")
    refused = cli("compare", runs[0].path, "--by", "object")
    assert (refused.code, "--by side" in refused.err) == (2, True)


def test_a_table_for_each_group_and_a_table_by_name(runs):
    tables = (PaperTable("Sides", COLUMNS, by_group="tables"), PaperTable("Other", COLUMNS, when={"set": "other"}))
    comparison = vitruv.compare([replace(run, paper=tables) for run in runs])

    def titles(**choices):
        return [table["title"].partition(":")[0] for table in json.loads(comparison.table("json", **choices))["tables"]]

    assert (titles(paper=True), titles(table="other")) == (["Sides, l", "Sides, r"], ["Other"])
    with pytest.raises(vitruv.SetupError, match="no table"):
        titles(table="third")


def test_the_terminal_opens_with_what_is_won_and_what_is_unresolved(bench):
    comparison = vitruv.compare([bench.run("base"), bench.run("ours", bench.errors - 1), bench.run("old", opened=0)])
    assert comparison.table().splitlines()[0] == comparison.conclusion()
    assert comparison.conclusion() == (
        "ours is better than base on error. Not resolved: opened. "
        "old is worse than base on opened. Not resolved: error."
    )


def test_the_paragraph_as_latex_is_escaped_and_cites_the_benchmark_and_vitruv(runs, cli):
    paragraph, entries = cli("methods", runs[0].path, "--format", "latex").out.split(r"\iffalse")
    assert all(part in paragraph for part in (r"95\% intervals", r"\cite{tracks2020}", r"\cite{vitruv}"))
    assert not re.search(r"(?<!\\)[%_|]", paragraph)
    assert re.findall(r"@\w+\{(\w+),", entries) == ["tracks2020", "vitruv"]


@pytest.mark.parametrize(
    "line",
    [
        'Near = "0.520 ± .005"',
        "'share near ↑' = '$0.520^{\\pm.005}$'",
        '"NEAR" = "0.520 +- 0.005"',
        'near_released = "52.0 ± 0.5"',
        'Near = "52.0% ± 0.5"',
    ],
)
def test_a_figure_typed_by_label_lands_under_the_papers_metric_in_our_unit(runs, tmp_path, line):
    comparison = vitruv.compare(runs, reported=typed(tmp_path, f'{line}\n"E_pos (mm)" = 9.5\nSpread = "-"'))

    assert comparison.reported[0].metrics == {"near_released": 52, "error": 9.5}
    assert rows_of(comparison.table("latex", paper=True))[-1][1:] == [r"$0.520^{\pm.005}$", "9.5", "--"]
    assert "the best value of the rows scored here" in comparison.table("latex", paper=True)
    assert re.search(r"MDM \(\w\) +52\.0 +± 0\.5", comparison.table())


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("near_released = 0.521", 'Type it under "Share Near"'),
        ("Near = 52.1", "0..1"),
        ("Naer = 0.5", "no column or metric"),
        ('Near = "about 0.5"', "no figure"),
        ("Near = nan", "no figure"),
        ("Near = true", "Near"),
        ('E_pos = "5%"', "not in percent"),
        ("Near = 0.5\nnear_released = 50", "a second figure"),
    ],
)
def test_a_figure_that_would_land_in_the_wrong_place_is_refused(runs, tmp_path, line, said):
    with pytest.raises(vitruv.SetupError, match=re.escape(said)):
        vitruv.compare(runs, reported=typed(tmp_path, line))


def test_a_label_of_two_columns_needs_its_header_or_its_table(runs, tmp_path):
    tables = (
        PaperTable("A", (PaperColumn("R@1", "near", "g2t"), PaperColumn("R@1", "error", "g2s"))),
        PaperTable("B", (PaperColumn("R@1", "large", "g2t"),)),
    )
    runs = [replace(run, paper=tables) for run in runs]
    for line, said in (('"R@1" = 5', "'g2t R@1', 'g2s R@1'"), ('"g2t R@1" = 5', "`table`")):
        with pytest.raises(vitruv.SetupError, match=said):
            vitruv.compare(runs, reported=typed(tmp_path, line))
    assert vitruv.compare(runs, reported=typed(tmp_path, '"g2t R@1" = 5', 'table = "B"')).reported[0].metrics == {
        "large": 5
    }


def test_published_rows_of_text2motion_print_with_their_authors_digits(conformance, tmp_path):
    published = conformance / "motion-companions/published-text2motion.toml"
    spreads = re.findall(r"\[\[row\]\] +# ± (.*)", published.read_text("utf-8"))
    kind = find_protocol("text2motion")
    write_example(kind, tmp_path / "data", 32, {"pred": 1.0})
    run = vitruv.score(kind, **example_options(kind, tmp_path / "data", "pred"))
    labels = [
        "R Precision top 1",
        "R Precision top 2",
        "R Precision top 3",
        "FID",
        "Multimodal Dist",
        "Diversity",
        "Multimodality",
    ]
    lines, expected = [], {}
    for row, own in zip(tomllib.loads(published.read_text("utf-8"))["row"], spreads, strict=True):
        values = [f"{v / 100:.3f}" if key.startswith("r_") else str(v) for key, v in row["metrics"].items()]
        figures = list(zip(values, own.split(), strict=True))
        lines += ["[[row]]", f'name = "{row["name"]}"', 'citation = "MDM"']
        lines += [f'metrics."{label}" = "{v} ± {s}"' for label, (v, s) in zip(labels, figures, strict=False)]
        expected[row["name"]] = [rf"${v}^{{\pm{s}}}$" for v, s in figures]
    (file := tmp_path / "typed.toml").write_text("\n".join(lines), "utf-8")

    by_label, by_name = (vitruv.compare([run], reported=path) for path in (file, published))

    latex = by_label.table("latex", paper=True)
    assert all(" & ".join(cells) in latex for cells in expected.values())
    assert r"$0.418^{\pm.005}$ & $0.604^{\pm.005}$" in latex
    assert [row.metrics for row in by_label.reported] == [row.metrics for row in by_name.reported]
    assert "0.418 & 0.604 & 0.707 & 0.489 & 3.63 & 9.45 & 2.87" in by_name.table("latex", paper=True)


@pytest.mark.parametrize("protocol", protocol_names())
def test_the_docs_say_which_layouts_were_checked_and_what_the_groups_are(protocol):
    about = find_protocol(protocol).about
    tables = "; ".join(f"**{table.name}**" if table.checked_against else table.name for table in about.paper)
    by = f"`{about.grouping.name}` " if about.grouping else ""
    assert f"| `{protocol}` | {tables or 'its main metrics'} | {by}|" in text_of("docs/comparing.md")
