"""Small model-written documents of each domain. The company, the law and the cases do not exist.

张三, 李四, 王五 and the like are the Chinese placeholders for anybody.
"""

import io
import tarfile

import docx
from fpdf import FPDF

RELATED = (
    "Early schedulers packed jobs by their declared run times (Alpha and Beta, 2015), which users overestimate by a"
    " wide margin. Later systems learn the run times from each user's history instead (Gamma et al., 2019)."
    " Neither line of work considers jobs that can change their own size while they run."
)
REFERENCES = (
    "Alpha, A., & Beta, B. (2015). Packing jobs by declared run time. Journal of Examples, 3(1), 1-9.",
    "C. Gamma, D. Delta, and E. Epsilon. Learning run times from history. In Proceedings of Examples, 2019.",
)
TITLE, ABSTRACT = "Elastic Jobs on Shared Clusters", "We let jobs grow and shrink while they run."
PAPER = (
    ("title", TITLE),
    ("text", "Published: 3 March 2021"),
    ("heading", "Abstract"),
    ("text", ABSTRACT),
    ("heading", "1 Introduction"),
    ("text", "Clusters are shared, and INTRODUCTORY words follow."),
    ("heading", "2 Related Work"),
    ("text", RELATED),
    ("heading", "3 Method"),
    ("text", "METHODICAL words follow."),
    ("heading", "References"),
    *(("text", reference) for reference in REFERENCES),
)
BIB = """@article{pack, title={Packing Jobs by {Declared} Run Time}, author={Alpha, A. and Beta, B.}, year=2015}
@broken{oops
@inproceedings{learn, TITLE="Learning Run Times from History", author={Gamma, C. and Delta, D. and others}, year={2019}}
"""
BBL = r"""\begin{thebibliography}{2}
\bibitem[{Alpha and Beta(2015)}]{pack} A.~Alpha and B.~Beta. 2015.
\newblock \href {https://example.org} {Packing jobs by declared run time}.
\newblock \emph{Journal of Examples}.
\bibitem{learn} C.~Gamma, D.~Delta, and E.~Epsilon, ``Learning run times from history,'' in \emph{Examples}, 2019.
\end{thebibliography}"""
LATEX = {
    "main.tex": rf"""\documentclass{{article}}\newcommand{{\sys}}{{Elastic\xspace}}
\title{{\sys Jobs on Shared Clusters\thanks{{Funded.}}}}\date{{3 March 2021}}
\begin{{document}}\begin{{abstract}}{ABSTRACT}\end{{abstract}}
\section{{Introduction}} INTRODUCTORY words. % \input{{absent}}
\input{{parts/related}}
\section{{Method}} METHODICAL words.
\bibliography{{refs}}\end{{document}}""".replace(r"\sys Jobs", r"\sys{} Jobs"),
    "parts/related.tex": "\\section{Related Work}\n\\input{parts/body.tex}",
    "parts/body.tex": RELATED.replace("(Alpha and Beta, 2015)", r"\citep{pack}").replace(
        "(Gamma et al., 2019)", r"\cite{learn}"
    ),
    "figure.pdf": "%PDF-1.4 a figure",
}


def markdown(parts=PAPER):
    return "\n\n".join({"title": "# ", "heading": "## ", "text": ""}[kind] + text for kind, text in parts)


def word(parts=PAPER):
    document, file = docx.Document(), io.BytesIO()
    for kind, text in parts:
        document.add_paragraph(text, {"title": "Title", "heading": "Heading 1", "text": None}[kind])
    document.save(file)
    return file.getvalue()


def pdf(parts=PAPER):
    document = FPDF()
    document.add_page()
    for kind, text in parts:
        document.set_font("Times", "" if kind == "text" else "B", {"title": 18, "heading": 13, "text": 10}[kind])
        document.multi_cell(120, 4.5, text, align="L")
        document.ln(4)
    return bytes(document.output())


def tarball(files, mode="w:gz"):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=mode) as archive:
        for name, content in files.items():
            member, data = tarfile.TarInfo(name), content if isinstance(content, bytes) else content.encode()
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def _row(label, new, old, sign=""):
    return f"<tr><td>{label}</td><td>{sign}</td><td>{new}</td><td></td><td>{sign}</td><td>{old}</td></tr>"


def _table(*rows):
    return (
        "<table><tr><td></td><td colspan=2>2023</td><td></td><td colspan=2>2022</td></tr>" + "".join(rows) + "</table>"
    )


DISCUSSION = """<p><b>Net sales</b></p>
<p>SECRETLY, net sales rose 12.5% to $4,512 million from $4,011 million, as wholesale buyers rebuilt their stocks of
kettles after a lean winter and the export business opened two more ports. Management believes that the pattern of
orders has now returned to what it was, and expects neither a repeat of the surge nor a matching fall next year. Prices
played little part, since lists were held steady to defend shelf space against cheaper imports from several new makers.
Returns and allowances stayed near their usual level throughout, and no single customer mattered more than before.</p>
<p><b>Long-term debt</b></p>
<p>Total debt fell to $1,204 million from $1,530 million, because the proceeds of the warehouse sale repaid the oldest
notes ahead of time. We think that cash from operations will cover our needs for at least a year, including the new
enamel line, the usual dividend and the seasonal rise in stock before the holidays. Our lenders have asked for no change
to the covenants, all of which we met with room to spare in every quarter of the year under review.</p>"""
_INCOME = _table(
    _row("Net sales", "4,512", "4,011", "$"), _row("Cost of goods", "3,100", "2,870"), _row("Per share", "2.10", "1.75")
)
STATEMENTS = f"""<p><b>Item 8. Financial Statements</b></p>
<p><b>Statements of Income</b></p><p>(In millions, except per share amounts)</p>
{_INCOME}
<p><b>Note 4 - Long-term debt</b></p>
<p>During the year the company repaid its oldest notes early with proceeds from selling a warehouse, leaving total
debt of $1,204 million against $1,530 million. Debt consists of (in millions):</p>
{_table(_row("Senior notes", "904", "1,130", "$"), _row("Total debt", "1,204", "1,530"))}"""


def filing(discussion=DISCUSSION, statements=STATEMENTS):
    return f"""<html><body><p>SECURITIES AND EXCHANGE COMMISSION</p><p>FORM 10-K</p>
<p>For the fiscal year ended December 31, 2023</p><p>Example Kettle Co.</p><p>(Exact name of registrant)</p>
<p>Item 7. Management's Discussion and Analysis</p><p>Item 8. Financial Statements</p><hr>
<p><b>Item 1. Business</b></p><p>The company makes enamel kettles and sells them to wholesale buyers.</p>
<p><b>Item 7. Management's Discussion and Analysis of Financial Condition and Results of Operations</b></p>
{discussion}{statements}</body></html>"""


def statute(effective, second, title="中华人民共和国示例借贷法"):
    return f"""---\ntitle: {title}\neffective_date: '{effective}'\n---\n
## 第一章 总则
- **第一条**　为了规范借贷活动，保护当事人的合法权益，制定本法。
- **第二条**　{second}
## 第二章 责任
- **第三条**　借款人逾期没有归还借款的，贷款人有权请求借款人支付逾期期间产生的利息。
- **第四条**　自然人之间的借款合同自贷款人实际交付借款之时成立。"""


STATUTES = {
    "old.md": statute("2010-01-01", "借款人应当在旧法规定的宽限期内归还借款。"),
    "now.md": statute("2020-01-01", "借款人应当按照借条约定的期限向贷款人归还全部借款本金。"),
    "new.md": statute("2030-01-01", "借款人可以依照未来的办法分期归还借款。"),
}
PERSONAL = ("张三", "李四", "王五", "赵六", "110105198001020011", "13800138000", "6222 0212 3456 7890 123", "幸福路")
JUDGMENT = """示例省示例县人民法院
民 事 判 决 书
（2022）示0101民初15号
原告：张三，男，1980年1月2日出生，住示例省示例县幸福路8号2幢301室，身份证号码110105198001020011。
被告：李四，女，汉族，联系电话13800138000。
原告张三与被告李四民间借贷纠纷一案，本院立案后公开开庭进行了审理，证人王五到庭作证。
张三向本院提出诉讼请求：判令李四归还借款本金30000元。
经审理查明：2021年3月1日，张三向李四的账户6222 0212 3456 7890 123交付借款30000元，\
借条约定的期限为六个月。李四逾期没有归还。
本院认为，机密的说理在于，借条与转账记录相互印证，足以认定双方形成了真实的借贷关系。\
李四经多次催讨仍然拖延，既未举证证明已经清偿，也没有提出任何正当的抗辩事由，其行为有违诚信，须承担相应的不利后果。\
依照《中华人民共和国示例借贷法》第二条至第四条之规定，判决如下：
被告李四于本判决生效后十日内归还原告张三借款本金30000元。
案件受理费550元，由被告李四负担。
审　判　员　　赵　六
二〇二二年六月十五日
"""
