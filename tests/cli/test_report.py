import base64
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.text += text

    def plots(self):
        images = [address.partition("base64,")[2] for address in self.addresses]
        return [ElementTree.fromstring(base64.b64decode(image)) for image in images if image]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.thorough
def test_the_report_stands_alone_and_names_stay_text(run, table):
    table = table.replace({"yes": "<i>$y$", "monthly": "<b>月\x01"})
    table.rename(columns={"plan": "<u>$\\plan$", "left": "<s>"}).to_csv("table.csv", index=False)
    flags = "--target <s> --positive <i>$y$ --cost-fn 4 --cost-fp 1 --report out.html"
    printed, page = run(f"fit table.csv {flags}"), Page("out.html")
    opening = ["A miss costs 4 and a false alarm costs 1.", printed.splitlines()[-2], "The rules"]
    places = [page.text.index(words) for words in opening]
    assert places == sorted(places)
    assert "always <i>$y$" in page.text
    assert not page.tags & {"b", "i", "s", "u", "script"}
    assert all(address.startswith("data:") for address in page.addresses)
    assert len(page.plots()) == 6
    assert "<u>$\\plan$" in "".join(page.plots()[0].itertext())


@pytest.mark.thorough
def test_a_regressions_report_lists_every_rule(run):
    steps = np.arange(1600) % 80
    pd.DataFrame({"x": steps, "y": steps + 0.5}).to_csv("table.csv", index=False)
    run("fit table.csv --target y --report out.html")
    page = Page("out.html")
    assert "always the mean" in page.text and "The tree has 80 rules." in page.text
    assert Path("out.html").read_text("utf-8").count('<div class="jt-leaf">') == 80
    assert "leaves below" not in page.text.partition("Only the top")[0]
    assert len(page.plots()) == 4


@pytest.mark.thorough
def test_a_cost_column_prices_the_tree_and_the_forest(run, table):
    table.assign(age=np.where(table.left == "yes", 7, 3)).to_csv("table.csv", index=False)
    flags = "--target left --positive yes --cost-fn AGE --cost-fp 1000 --forest --report out.html"
    printed, page = run(f"fit table.csv {flags}"), Page("out.html")
    missed = 7 * round((table.left == "yes").sum() / 4)
    for text in printed, page.text:
        assert "A miss costs its row's 'age' and a false alarm costs 1,000." in text
        assert f"the tree beats 'always no', with a cost of 0 against {missed}." in text
        assert "The forest does not beat the tree, with a cost of" in text
        assert "yes if age > 0, else no" in text
    assert len(page.plots()) == 8
