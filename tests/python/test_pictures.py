"""The pictures that tables show in a notebook."""

import base64
import re
from xml.etree import ElementTree

import gputally
from pytest import approx
from support.operators import call, tensor, write_operators
from support.tool import ROOT


def shapes(table, tag):
    (source,) = re.findall(r'base64,([^"]*)"', table._repr_html_())
    return list(ElementTree.fromstring(base64.b64decode(source)).iterfind(f"{{*}}{tag}"))


def test_the_ledgers_bars_are_as_long_as_its_shares():
    ledger = gputally.load(ROOT / "examples" / "training").path()
    lengths = [float(bar.get("width")) for bar in shapes(ledger, "rect")[1:]]
    shares = ledger["percent"]
    assert lengths == approx([max(1, lengths[0] * share / shares[0]) for share in shares], abs=0.1)
    assert set(ledger["class"]) <= {text.text for text in shapes(ledger, "text")}
    assert "█" not in ledger._repr_html_() and "launch queue" in ledger._repr_html_()


def test_a_product_at_the_peak_rate_lies_on_its_roof(tmp_path):
    # An A100 does 19.5 TFLOP/s in fp32, so this product of 2e12 FLOPs needs 102,564 us.
    large = tensor(10000, 10000)
    product = call("aten::mm", large, large, kernel="sgemm", us=102_564)
    table = gputally.load(write_operators(tmp_path / "a.json", [product])).efficiency()
    dot, roof = shapes(table, "circle")[0], shapes(table, "polyline")[-1]
    _, (ridge, height), _ = (map(float, point.split(",")) for point in roof.get("points").split())
    assert float(dot.get("cy")) == approx(height, abs=0.2) and float(dot.get("cx")) > ridge
    places = {text.text: text.get("x") for text in shapes(table, "text")}
    assert places["1"] == dot.get("cx") and "1: aten::mm 10000x10000 10000x10000" in places


def test_an_unknown_gpu_has_no_roof_and_unknown_shapes_give_no_picture(tmp_path):
    product = call("aten::mm", tensor(100, 100), tensor(100, 100), kernel="sgemm", us=10)
    table = gputally.load(write_operators(tmp_path / "a.json", [product], "Other")).efficiency()
    assert {len(line.get("points").split()) for line in shapes(table, "polyline")} == {2}
    run = gputally.load(ROOT / "examples" / "transformer.json.gz")
    for table in (run.efficiency(), run.efficiency(show="operator"), run.path(by="step")):
        assert "<img" not in table._repr_html_()
