import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.domains.scientific.bibliography import from_bbl, from_text
from backtrail.records.artifact import BadRecord
from tests.support import documents as d
from tests.support.pipeline import read

LINKED = d.RELATED.replace("Alpha and Beta, 2015", '<xref ref-type="bibr" rid="a">1</xref>')
JATS = f"""<!DOCTYPE article SYSTEM "absent.dtd"><article><front><article-meta>
<title-group><article-title>{d.TITLE}</article-title></title-group><abstract><p>{d.ABSTRACT}</p></abstract>
<pub-date><year>2021</year></pub-date><pub-date><day>3</day><month>3</month><year>2021</year></pub-date></article-meta>
</front><body><sec><title>Prior&nbsp;work</title><p>{LINKED}</p>
</sec><sec><title>Method</title><p>METHODICAL</p></sec></body><back><ref-list>
<ref id="a"><element-citation><article-title>Packing jobs by declared run time</article-title><year>2015</year>
<name><surname>Alpha</surname></name></element-citation></ref>
<ref id="b"><mixed-citation>{d.REFERENCES[1]}</mixed-citation></ref></ref-list></back></article>"""
FORMS = {
    "markdown": ("p.md", {"p.md": d.markdown()}),
    "markdown from Windows": ("P.MD", {"P.MD": d.markdown().replace("\n", "\r\n").encode("utf-16")}),
    "docx": ("p.docx", {"p.docx": d.word()}),
    "pdf": ("p.pdf", {"p.pdf": d.pdf()}),
    "jats": ("p.nxml", {"p.nxml": JATS}),
    "latex file": ("main.tex", d.LATEX | {"refs.bib": d.BIB, "other.tex": d.LATEX["main.tex"]}),
    "latex folder": (".", d.LATEX | {"main.bbl": d.BBL}),
    "arXiv tarball": ("2103.00001v2", {"2103.00001v2": d.tarball(d.LATEX | {"main.bbl": d.BBL})}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_format_gives_the_section_its_front_matter_and_its_references(tmp_path, form):
    name, files = FORMS[form]
    ((_, paper),) = read("scientific", d.write(tmp_path, files) / name)
    assert (paper.title, paper.context, paper.date) == (d.TITLE, d.ABSTRACT, "2021-03-03")
    assert (paper.text[:16], paper.text[-15:]) == ("Early schedulers", "while they run.")
    cited = {paper.references[at] for cue in paper.cues for at in cue.references}
    assert {(work.title.lower(), work.authors[0].split()[-1], work.year) for work in cited} == {
        ("packing jobs by declared run time", "Alpha", 2015),
        ("learning run times from history", "Gamma", 2019),
    }


@pytest.mark.parametrize("target", ["../secret", "{}/secret.tex", "link"])
def test_latex_reads_nothing_outside_its_folder(tmp_path, target):
    main = d.LATEX["main.tex"].replace("parts/related", target.format(tmp_path))
    d.write(tmp_path, {"secret.tex": f"\\section{{Related Work}} {d.RELATED}", "p/main.tex": main, "p/refs.bib": d.BIB})
    (tmp_path / "p/link.tex").symlink_to(tmp_path / "secret.tex")
    for path in ("p", "p/main.tex"):
        (bad,) = read("scientific", tmp_path / path)
        assert "no related-work section" in bad.cause
        assert "not in its folder" in bad.cause


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"parts/body.tex": r"\input{parts/related}"}, "reads itself"),
        ({f"parts/{n or 'body'}.tex": rf"\input{{parts/{n + 1}}}" * 9 for n in range(9)}, "may read 2,000 files"),
        ({"parts/body.tex": r"\def\a{" + r"\a" * 90 + "}" + r"\a" * 9000}, "macros expand"),
    ],
)
def test_latex_cannot_expand_without_bound(tmp_path, files, cause):
    (bad,) = read("scientific", d.write(tmp_path, d.LATEX | files))
    assert cause in bad.cause


def test_xml_entities_reach_no_file_and_do_not_expand(tmp_path):
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(2))
    doctype = f'<!DOCTYPE article [<!ENTITY s SYSTEM "file://{tmp_path}/s.txt"><!ENTITY e0 "LAUGH">{laughs}]>'
    text = doctype + JATS.partition(">")[2].replace("Prior&nbsp;", "Prior ").replace("Early", "&s; &e2; Early")
    ((_, paper),) = read("scientific", d.write(tmp_path, {"s.txt": "SECRET", "p.xml": text}) / "p.xml")
    assert ("SECRET" in paper.text, "LAUGH" in paper.text) == (False, False)


@pytest.mark.parametrize(
    "text",
    [
        "[7] A. Alpha and B. Beta, “Packing jobs by run time,” in Proc. Examples, 2015, pp. 1–9.",
        "Anna Alpha and Bo Beta. 2015a. Packing jobs by run time. In Examples.",
        "7. Alpha, A., Beta, B.: Packing jobs by run time. In: Examples, pp. 1999–2003 (2015)",
        "Alpha A, Beta B. Packing jobs by run time. J Ex. 2015;3:1-9.",
        "A. Alpha and B. Beta. Packing jobs by run time, 2015. https://example.org/1999",
    ],
)
def test_the_usual_styles_of_reference(text):
    found = from_text(text)
    assert (found.title, found.year, found.authors[0].split()[-1]) == ("Packing jobs by run time", 2015, "Alpha")


@given(
    st.lists(st.sampled_from([r"\bibitem", "[", "]", "{k}", "{", "}", r"\newblock", "A. B", "“", "”", "2015", ". "]))
)
def test_no_text_breaks_the_readers_of_references(pieces):
    text = "".join(pieces)
    assert from_text(text).year in (None, 2015)
    assert len(list(from_bbl(text))) <= text.count("bibitem")


def test_every_real_paper_gives_its_section_and_the_one_without_says_so(data):
    items = read("scientific", data / "scientific/papers")
    (bad,) = [item for item in items if isinstance(item, BadRecord)]
    assert ("PMC6398430" in bad.file, "no related-work section" in bad.cause) == (True, True)
    cited = {
        item[1].id.rpartition("/")[2]: {c.references for c in item[1].cues} - {()} for item in items if item is not bad
    }
    least = {"jose.00196.jats": 6, "jose.00196.pdf": 5, "move-op.tex": 40, "207.pdf": 30, "207.tei.xml": 24}
    assert [len(found) >= least[next(filter(name.endswith, least))] for name, found in cited.items()] == [True] * 5
