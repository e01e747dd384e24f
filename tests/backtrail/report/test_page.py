from html.parser import HTMLParser

from tests.support.pipeline import ARTIFACTS, CORPUS, read_jsonl, write_jsonl

HOSTILE = '"><script src=//x></script><img src=x onerror=alert(1)>'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_and_keeps_every_text_as_text(backtrail, tmp_path):
    artifact = read_jsonl(ARTIFACTS)[1]
    artifact |= {"id": HOSTILE, "title": HOSTILE, "related_work": f"{artifact['related_work']} {HOSTILE}"}
    corpus = [row | {"abstract": f"{row['abstract']} {HOSTILE}"} for row in read_jsonl(CORPUS)]
    backtrail.run(
        artifacts=write_jsonl(tmp_path / "a.jsonl", [artifact]), corpus=write_jsonl(tmp_path / "c.jsonl", corpus)
    )
    page, trajectory = Page((backtrail.out / "report.html").read_text()), backtrail.trajectories()[0]
    assert not page.tags & {"script", "img"}
    assert page.addresses == ["data:,"]
    for expected in (HOSTILE, "Outliers are the main obstacle", trajectory["task"], trajectory["claims"][-1]["text"]):
        assert expected in page.text
