import base64
import io
import math
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sam_isa_plugins.io import BINARY, MaskClasses
from sam_isa_plugins.report import chart
from sam_isa_plugins.report.page import Example, Gallery, write_report
from sam_isa_plugins.report.panels import compare_labels
from sam_isa_plugins.report.summary import Summary


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text.strip())

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


@pytest.fixture
def report(tmp_path):
    def write(name="a.png", classes=BINARY, scores=None, **fields):
        truth, predicted = np.zeros((2, 60, 90), np.uint8)
        truth[:, :60] = predicted[:, 30:] = 1
        example = Example(name, 0.5, compare_labels(np.zeros((60, 90, 3), np.uint8), truth, predicted, classes))
        gallery = Gallery({"Best images": [example], "Worst images": []}, "Sm", {classes.names[1]: (0, 0, 255)})
        summaries = {
            title: Summary(row, next(iter(row)), (0.4, 0.9), 7, 3, classes.names, lower_is_better={"BER"})
            for title, row in (scores or {}).items()
        }
        defaults = {"title": "Run", "facts": {}, "curves": {}}
        write_report(tmp_path / "report.html", summaries=summaries, gallery=gallery, **defaults | fields)
        return Page(tmp_path / "report.html")

    return write


def test_the_page_shows_scores_and_curves_and_needs_no_other_file(report):
    scores = {"val": {"Sm": 0.81234, "BER": 12.345678, "missed": 17}, "test": {"Sm": 0.7}}
    page = report(scores=scores, curves={"loss": [(1, 2), (2, math.nan), (3, 1)], "Sm": []})
    assert {"0.812", "12.35", "17", "0.700", "–", "Sm ↑", "BER ↓"} <= set(page.texts)
    assert ": The 95 % interval of Sm is 0.400 to 0.900, from resampling 3 groups of images." in page.texts
    assert [len(line["points"].split()) for line in page.all("polyline")] == [2]
    links = [value for _, attributes in page.tags for name, value in attributes.items() if name in ("src", "href")]
    assert len(links) == 4 and all(link.startswith("data:image/jpeg") for link in links)


def test_missed_and_wrongly_marked_pixels_differ(report):
    errors = base64.b64decode(report().all("img")[3]["src"].partition(",")[2])
    missed, right, marked = np.asarray(Image.open(io.BytesIO(errors)))[30, 15::30]
    np.testing.assert_allclose([missed, right, marked], [(102, 76, 0), (0, 0, 0), (102, 20, 44)], atol=4)


def test_names_stay_text(report):
    text = '"><script>alert(1)</script> {{ 7 * 7 }} 写真'
    page = report(
        name=text,
        classes=MaskClasses(("background", text, "other"), (0, 1, 2)),
        title=text,
        facts={text: text},
        scores={text: {"mIoU": 0.5, f"IoU.{text}": 0.25}},
        curves={text: [(1, 1)]},
    )
    assert not page.all("script")
    assert page.all("img")[0]["alt"] == f"Image of {text}"
    assert page.texts.count(text) == 10 and "0.250" in page.texts


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=5), st.sampled_from([1, 300]))
def test_a_chart_stays_in_its_frame(values, repeats):
    laid_out = chart.lay_out_chart(list(enumerate(values * repeats)))
    assert 0 < len(laid_out.points) <= 200 and 2 <= len(laid_out.y_ticks) <= 8
    assert all(chart.LEFT <= x <= chart.RIGHT and chart.TOP <= y <= chart.BOTTOM for x, y in laid_out.points)


def test_points_lie_on_their_ticks():
    laid_out = chart.lay_out_chart([(1, 0.2), (2, 0.6), (3, 1.0)])
    xs, ys = ({label: place for place, label in ticks} for ticks in (laid_out.x_ticks, laid_out.y_ticks))
    assert laid_out.points == [(xs["1"], ys["0.2"]), (xs["2"], ys["0.6"]), (xs["3"], ys["1"])]
    assert ys["1"] < ys["0.2"]
