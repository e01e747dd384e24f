import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.domains.scientific.latex import latex_phrase, latex_to_text
from backtrail.domains.scientific.sections import split_sections


def headings(source):
    return [section.heading for section in split_sections(latex_to_text(source), guess_headings=False)]


def test_every_kind_of_cite_command_becomes_a_marker():
    source = r"A~\cite{a_1, b:2} and \citep[see][p.~3]{c} and \Textcite*{d}\nocite{e}."
    assert latex_to_text(source) == "A [@a_1; @b:2] and [@c] and [@d]."


def test_what_the_author_switched_off_is_not_read():
    source = "Kept 5\\% here. % \\cite{gone}\n% whole line\n\\iffalse \\cite{gone} \\fi And \\texttt{this}."
    assert latex_to_text(source) == "Kept 5% here. And this."


def test_a_table_leaves_only_its_citations():
    assert latex_to_text(r"See. \begin{table}x & 3 \cite{t} \\ \end{table} End.") == "See. [@t] End."


def test_an_unknown_macro_reads_as_its_name():
    assert latex_to_text(r"Reuse {\kvcache} in \ours{} by \eg hashing", "The KVCache") == (
        "Reuse KVCache in ours by e.g. hashing"
    )


@pytest.mark.parametrize(
    "form", [r"\subsection{%s}", r"\paragraph{%s.}", r"\noindent\textbf{%s:}", r"{\bf %s.}", r"\stitle{%s}"]
)
def test_headings_are_found_in_their_usual_forms(form):
    assert headings(f"{form % 'One'} First text.\n\n{form % 'Two'} Second text.") == ["One", "Two"]


def test_only_the_highest_repeated_level_makes_sections():
    source = r"\section{Related Work}\subsection{A}x\paragraph{a1}x\paragraph{a2}x\subsection{B}y"
    assert headings(source) == ["A", "B"]


def test_a_bibliography_title_loses_its_braces_and_keeps_its_signs():
    assert latex_phrase(r"{BERT} at 100% & M{\"u}ller") == "BERT at 100% & Müller"


def test_deep_nesting_is_refused():
    with pytest.raises(ValueError, match="nested"):
        latex_to_text("{" * 5000)


PIECES = [*"{}$[] \n&~x", r"\\", r"\textbf", r"\begin{itemize}", r"\end{itemize}", r"\paragraph", r"\frac", r"\href"]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_any_markup_is_refused_or_keeps_the_citation_before_it(markup):
    try:
        text = latex_to_text(rf"Start \cite{{key}}. {markup}")
    except ValueError:
        return
    assert "[@key]" in text
