"""Statistics against SciPy's, and names that stay text in every format."""

import csv
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sam_isa_plugins.report.study_figure import write_figure
from sam_isa_plugins.report.study_tables import as_csv, as_latex, as_markdown
from sam_isa_plugins.study.results import describe, paired_difference

SCORES = st.one_of(st.none(), st.integers(-1000, 1000).map(lambda number: number / 8))


@given(st.lists(st.tuples(SCORES, SCORES), min_size=1, max_size=12))
def test_intervals_are_those_of_a_paired_t_test_on_the_seeds_that_have_both(pairs):
    found = paired_difference(*zip(*pairs, strict=True))
    whole = [pair for pair in pairs if None not in pair]
    assert found["pairs"] == len(whole)
    if len(whole) < 2:
        assert found["interval"] is None
    elif len({a - b for a, b in whole}) == 1:
        assert found["interval"] == [whole[0][0] - whole[0][1]] * 2
    else:
        assert found["interval"] == pytest.approx(stats.ttest_rel(*zip(*whole, strict=True)).confidence_interval())


def results_with(name):
    base, other = [10.0, 12.0, 14.0], [9.0, 10.0, None]
    statuses = {("base", seed): "finished" for seed in range(3)} | {(name, 0): "finished", (name, 1): "finished"}
    return {
        "title": name,
        "baseline": "base",
        "seeds": [0, 1, 2],
        "variants": {"base": {"m": describe(base)}, name: {"m": describe(other) | paired_difference(other, base)}},
        "tables": {name: {name: "m"}},
        "published": {"source": "Their paper", "figures": {"theirs": {"m": 11.5}}},
        "skipped": [],
        "runs": [
            {
                "variant": variant,
                "seed": seed,
                "status": status,
                "failures": {"test": name} if status == "failed" else {},
            }
            for (variant, seed), status in (statuses | {(name, 2): "failed"}).items()
        ],
    }


def test_the_table_has_means_differences_failures_and_published_figures():
    rows = [line for line in as_markdown(results_with("isa")).splitlines() if line.startswith("| ")]
    assert rows[1:] == [
        "| base | 3 | 12.00 ± 2.00 |",
        "| isa | 2 of 3, 1 failed | 9.50 ± 0.71 (n = 2) |",
        "| isa − base |  | −1.50 [−7.85, +4.85] (n = 2) |",
        "| theirs (published) |  | 11.5 |",
    ]
    rows = list(csv.DictReader(io.StringIO(as_csv(results_with("isa")))))
    assert (rows[1]["difference"], rows[1]["seed 2"], rows[2]["source"]) == ("-1.5", "failed", "published: Their paper")


@given(st.text(r"""=+-@\{}$&#^_%~|<>[]*`", a""" + "\n", min_size=1, max_size=12))
def test_any_name_stays_text(name):
    plain, results = results_with("a"), results_with(name)
    for row in csv.reader(io.StringIO(as_csv(results), newline="")):
        assert len(row) == 11
        assert row[0] in ("variant", "base", "theirs", name, f"'{name}")
        assert not row[0].lstrip().startswith(("=", "+", "-", "@"))

    def latex_markup(text):
        without_symbols = re.sub(r"\\text(?!bf)[a-z]+\{\}|\\[&%$#_{}]|\{\}", "", text)
        return re.findall(r"\\[a-z]+|[\\&%$#_^~<>|{}]", without_symbols)

    def markdown_markup(text):
        return re.findall(r"[|<>*`$]", re.sub(r"\\.", "", text))

    assert not re.search(r"^[\[*]", as_latex(results), re.MULTILINE)
    if name.strip():
        assert latex_markup(as_latex(results)) == latex_markup(as_latex(plain))
        assert markdown_markup(as_markdown(results)) == markdown_markup(as_markdown(plain))


def test_the_figure_takes_a_name_that_is_no_formula(tmp_path):
    write_figure(results_with(r"$\nonsense{$ 猫"), tmp_path / "results.png")
    assert (tmp_path / "results.png").read_bytes().startswith(b"\x89PNG")
