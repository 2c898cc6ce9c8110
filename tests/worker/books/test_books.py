import io
from base64 import b64decode

import docx
import pytest
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given
from hypothesis import strategies as st

from harness.books import epub, picture, zipped
from speechmill.errors import JobError
from speechmill_worker.books import archive
from speechmill_worker.books.cover import cover_of
from speechmill_worker.books.reader import read_book
from tests.reading import Speller, pieces_of, spoken

PAGES = {
    "z one.xhtml": "<h1>I</h1><p>It began.</p>",
    "a.xhtml": '<p>It went on.<a id="two"/></p><h2>Two</h2><p>It <i>end</i>ed.</p>',
}
CONTENTS = {"z%20one.xhtml": "The\n Start", "a.xhtml#two": "The End"}
HEADING_2 = '<w:pStyle w:val="Heading2"/>'
DRM = """<encryption><EncryptedData xmlns="http://www.w3.org/2001/04/xmlenc#">
<EncryptionMethod Algorithm="{}"/></EncryptedData></encryption>"""


def read(data):
    return read_book(io.BytesIO(data.encode() if isinstance(data, str) else data))


def outline(book):
    pieces = pieces_of(book, Speller())
    return " ".join(f"<{p.chapter}> " * bool(p.chapter) + p.text for p in pieces)


@pytest.mark.parametrize("version", [2, 3])
def test_an_epub_is_read_in_its_order_with_the_chapters_of_its_contents(version):
    fonts = {"META-INF/encryption.xml": DRM.format("http://www.idpf.org/2008/embedding")}
    book = read(epub(PAGES, CONTENTS, version=version, cover=picture(), more=fonts))
    assert outline(book) == "<The Start> I It began. It went on. <The End> Two It ended."
    assert (book.title, book.author) == ("The Ferry & Café", "A. Writer")
    assert (book.cover, book.warnings) == (picture(), [])


def test_without_contents_an_epubs_headings_are_its_chapters():
    pages = {"a": "<h2>One</h2><p>A.</p><h3>Aside</h3>", "b": "<h2>Two</h2><p>B.</p>"}
    assert outline(read(epub(pages))) == "<One> One A. Aside <Two> Two B."


def test_what_is_outside_the_reading_order_is_named():
    book = read(epub(PAGES | {"key": "<p>The answers are all here.</p>"}, CONTENTS, aside=["key"]))
    assert "answers" not in outline(book)
    [(code, message)] = book.warnings
    assert (code, message.endswith("OPS/text/key")) == ("unspoken", True)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ('In 1848<a epub:type="noteref" href="n#1">3</a> it', "In eighteen forty-eight it"),
        (
            'In 1848<a href="#n">3</a>, see part <a href="#p">3</a>',
            "In eighteen forty-eight, see part three",
        ),
        ('So<sup><a href="#n">a</a></sup> it<a href="#n">[2]</a> is<sup>*</sup>.', "So it is."),
        (
            "It fell.<sup>12</sup> 5 m<sup>2</sup> on the 4<sup>th</sup>",
            "It fell. five square meters on the fourth",
        ),
        ('<p><a href="#r">1.</a> A note. <a href="#r">↩</a></p>', "A note."),
        ('a<span epub:type="pagebreak"/>b <span class="pagenum">[Pg 12]</span>c', "ab c"),
        (
            '<span role="doc-pagebreak">7</span>Go'
            '<div class="page-break">on and on and on it went</div>',
            "Go on and on and on it went",
        ),
        ('<h2>Contents</h2><p><a href="#a">One</a> 3</p><h2><a href="#c">One</a></h2>', "One"),
        ("<nav>Home</nav><script>x</script><p hidden>y</p>A&nbsp;b<!-- c --></body><p>d", "A b d"),
        ('<p><img alt="T"/>he <img alt="logo"/>end<br/>of it.</p>', "The end of it."),
        (
            "<table><tr><td>3</td> <td>1/2</td></tr><tr><td>4</td></tr></table>",
            "three, one half four",
        ),
        ('<h1 class="page-break">2</h1><p class="no-page-break">Run!</p>', "two Run!"),
        (
            '<li><a href="p#a">the mills</a>: Smith, page 4.</li>' * 3,
            " ".join(["the mills: Smith, page four."] * 3),
        ),
        (
            'pages <a href="#p">2</a>-<a href="#q">5</a>, §<a href="#s">4</a>',
            "pages two to five, section four",
        ),
        (
            '<style>span.n{vertical-align:super}</style>In 1848<span class="n">3</span>',
            "In eighteen forty-eight",
        ),
        ('of<span epub:type="pagebreak"> 12 </span>the end.<sup>a</sup>', "of the end."),
        (
            '<span style="display:block">Red</span><span style="display:block">blue</span>',
            "Red blue",
        ),
        (
            '<![CDATA[A <b]]> in 1848<sup>b</sup>. <a href="#n">4</a>',
            "A <b in eighteen forty-eight.",
        ),
        ("<ruby>漢<rt>kan</rt></ruby>", "漢"),
        ("<font>" * 500 + "deep", "deep"),
    ],
    ids=range(20),
)
def test_a_page_is_read_without_its_marks(body, said):
    assert spoken(read(f"<!DOCTYPE html><body>{body}")) == (said, ())


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("<ol><li>Mix.<li><p>2 eggs</p><p>More.</p></ol>End", "1. Mix. 2. 2 eggs More. End"),
        ('<ol start="4"><li>A<ol type="a"><li>B</ol><li value="9">C</ol>', "4. A A. B 9. C"),
        ('<ol reversed type="i"><li>A<ul><li>B</ul><li><img/></li></ol>C', "2. A B C"),
        ("<ol><li>1) Typed</ol><ol start=x><li>Go</ol>", "1) Typed 1. Go"),
        ('<style>ol.v > li {list-style: none}</style><ol class="v"><li>Verse</ol>', "Verse"),
        (
            "<style>nav ol {list-style: none} ol {list-style: upper-alpha}</style><ol><li>Go",
            "A. Go",
        ),
        ('<section epub:type="endnotes"><ol><li>A note.</ol></section>', "A note."),
        ('<div class="footnotes"><ol><li>A note.</ol></div>', "A note."),
        ('<h2>Contents</h2><ol><li><a href="#a">One</a></ol>Text', "Text"),
        ("<ol><li>J. K. Rowling<li hidden>No<li>E. coli</ol>", "1. J. K. Rowling 2. E. coli"),
        ("<style>ol.s{list-style:decimal} ol{list-style:none}</style><ol class=s><li>Go", "1. Go"),
        ("<style>#v ol, a::b, x|y, {list-style: outside none}</style><div id=v><ol><li>Go", "Go"),
        ('<div class="has-footnotes"><ol><li>Go</ol></div><ol id="notes"><li>Note', "1. Go Note"),
        (
            "<ol><li><h1>Part One</h1><h2>A</h2><li><h1>Part Two</h1></ol>",
            "<Part One> 1. Part One <A> A <Part Two> 2. Part Two",
        ),
    ],
    ids=range(14),
)
def test_an_item_has_the_number_that_a_browser_shows(body, expected):
    assert outline(read(f"<!DOCTYPE html><body>{body}")) == expected


def test_links_that_nothing_calls_contents_are_left_out_with_a_warning():
    book = read("<html><p>Choose.</p>" + '<p><a href="#a">Turn left</a> 3</p>' * 3)
    assert (outline(book), book.warnings[0][0]) == ("Choose.", "unspoken")


def test_an_epubs_own_style_sheet_may_raise_a_mark():
    pages = {"a": '<link href="../s.css"/><p>In 1848<span class="c3">3</span></p>'}
    book = read(epub(pages, more={"OPS/s.css": "@import 'x'; .b, .c3 { vertical-align: super }"}))
    assert spoken(book)[0] == "In eighteen forty-eight"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "windows-1252"])
def test_a_page_is_read_in_its_own_encoding(encoding):
    page = f'<html lang="fr"><meta charset="{encoding}"><title>Été</title><p>Un café.'
    book = read(page.encode(encoding))
    assert (book.title, book.language, outline(book)) == ("Été", "fr", "Un café.")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# T\n## A\nx\n### a\n## *B*\ny", "# T <A> ## A x ### a <B> ## *B* y"),
        ("A\n===\nx\n\nB\n===\n", "<A> A === x <B> B ==="),
        (
            "# Part I\n## A\n# Part II\n## B",
            "<Part I> # Part I <A> ## A <Part II> # Part II <B> ## B",
        ),
        ("# A\n```\n# no\n```\n# B", "<A> # A ``` # no ``` <B> # B"),
        ("- [A](#a)\n- [B](#b)\n\n# A\n# B", "<A> # A <B> # B"),
        (
            "CHAPTER I\n\nx\n\nChapter 2: Y\n\nPart of it.",
            "<CHAPTER I> CHAPTER I x <Chapter 2: Y> Chapter 2: Y Part of it.",
        ),
        (
            "Act 1\n\nAct 2\n\nAct 3\n\nAct 1\n\nx\n\nAct 2\n\ny",
            "Act 1 Act 2 Act 3 <Act 1> Act 1 x <Act 2> Act 2 y",
        ),
        (
            "Chapter one\n\nAct Now.\n\nChapter 2 Mr. Hale",
            "<Chapter one> Chapter one Act Now. <Chapter 2 Mr. Hale> Chapter 2 Mr. Hale",
        ),
        (
            "Chapter 1\n\nShe left.\n---\n\nHe did.\n---",
            "<Chapter 1> Chapter 1 She left. --- He did. ---",
        ),
        ("# T\n# By Me\n## A\nx\n## B", "# T # By Me <A> ## A x <B> ## B"),
        ('<div align="center">\n\n# A\n\n# B', '<div align="center"> <A> # A <B> # B'),
    ],
    ids=range(11),
)
def test_the_chapters_of_a_text(text, expected):
    assert outline(read(text)) == expected


@pytest.mark.parametrize(
    "front",
    [
        '---\r\nTitle: "It: A Tale"\r\nauthor:\r\n  - Ann\r\n  - name: Bo\r\n...\r\n',
        '+++\ntitle = \'It: A Tale\'\nauthors = ["Ann", "Bo"]\n+++\n',
        "% It: A Tale\n% Ann, Bo\n\n",
    ],
)
def test_front_matter_names_the_book(front):
    book = read(f"{front}Hello.")
    assert (book.title, book.author, outline(book)) == ("It: A Tale", "Ann, Bo", "Hello.")


def test_a_word_document_is_read_as_it_stands():
    def raw(inner):
        document.element.body.sectPr.addprevious(parse_xml(f"<w:p {nsdecls('w')}>{inner}</w:p>"))

    document, file = docx.Document(), io.BytesIO()
    document.core_properties.author = "Ann"
    document.sections[0].footer.paragraphs[0].text = "Page 1"
    document.add_heading("The Ferry", 0)
    document.add_paragraph("One 3", document.styles.add_style("toc 1", 1))
    document.add_heading("One")
    raw(
        '<w:r><w:t>In 1848</w:t><w:footnoteReference w:id="2"/></w:r>'
        '<w:del><w:r><w:delText>no</w:delText></w:r></w:del><w:ins><w:r><w:t xml:space="preserve">'
        " it fell</w:t></w:r></w:ins><w:r><w:rPr><w:vanish/></w:rPr><w:t>secret</w:t></w:r>"
        "<w:r><w:instrText>PAGE</w:instrText></w:r><w:hyperlink><w:r><w:t>.</w:t></w:r></w:hyperlink>"
    )
    raw('<w:pPr><w:framePr w:dropCap="drop"/></w:pPr><w:r><w:t>T</w:t></w:r>')
    document.add_paragraph("he end.")
    document.add_table(1, 1).cell(0, 0).text = "A cell."
    (own := document.styles.add_style("Mine", 1)).base_style = document.styles["Heading 1"]
    document.add_paragraph("Two", own)
    document.add_paragraph("5 m").add_run("2").font.superscript = True
    notes = f'<w:footnotes {nsdecls("w")}><w:footnote w:id="2"><w:p><w:r><w:footnoteRef/>'
    notes += "<w:t>A note.</w:t></w:r></w:p></w:footnote></w:footnotes>"
    part = Part(PackURI("/word/footnotes.xml"), "application/xml", notes.encode())
    document.part.relate_to(part, docx.opc.constants.RELATIONSHIP_TYPE.FOOTNOTES)
    document.save(file)
    book = read(file.getvalue())
    assert (
        outline(book)
        == "The Ferry <One> One In 1848 it fell. The end. A cell. A note. <Two> Two 5 m²"
    )
    assert (book.title, book.author) == ("The Ferry", "Ann")


def test_a_word_paragraph_has_the_number_that_word_shows():
    def level(number, kind, pattern, more=""):
        return (
            f'<w:lvl w:ilvl="{number}"><w:start w:val="1"/><w:numFmt w:val="{kind}"/>{more}'
            f'<w:lvlText w:val="{pattern}"/></w:lvl>'
        )

    def item(text, name, depth=0):
        properties = document.add_paragraph(text)._p.get_or_add_pPr().get_or_add_numPr()
        properties.get_or_add_ilvl().val, properties.get_or_add_numId().val = depth, name

    document, file = docx.Document(), io.BytesIO()
    abstracts = {
        90: level(0, "upperRoman", "Chapter %1") + level(1, "decimal", "%1.%2", HEADING_2),
        91: '<w:styleLink w:val="Steps"/>'
        + level(0, "decimal", "%1.")
        + level(1, "lowerLetter", "(%2)")
        + level(2, "bullet", "o"),
        92: '<w:numStyleLink w:val="Steps"/>',
    }
    anew = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride>'
    entries = [
        f'abstractNum w:abstractNumId="{n}">{x}</w:abstractNum>' for n, x in abstracts.items()
    ]
    for name, abstract, more in [(90, 90, ""), (91, 91, ""), (92, 92, ""), (93, 91, anew)]:
        entries.append(f'num w:numId="{name}"><w:abstractNumId w:val="{abstract}"/>{more}</w:num>')
    for entry in entries:
        xml = "<w:" + entry.replace(" ", f" {nsdecls('w')} ", 1)
        document.part.numbering_part.element.append(parse_xml(xml))
    for name in ("Heading 1", "Heading 2"):
        document.styles[name].element.pPr.get_or_add_numPr().get_or_add_numId().val = 90
    document.add_heading("")
    for each in [("Mix", 91), ("Salt", 91, 1), ("Dot", 91, 2), ("Stir", 92), ("Egg", 91, 1)]:
        item(*each)
    for gone in ("moveFrom", "vanish"):
        mark = parse_xml(f"<w:rPr {nsdecls('w')}><w:{gone}/></w:rPr>")
        document.add_heading("")._p.pPr.append(mark)
    document.add_heading("Home")
    document.add_heading("5 rooms", 2)
    for each in [("Sit", 93), ("", 93), ("Eat", 93), ("Plain", 0), ("Lost", 91, 12)]:
        item(*each)
    document.save(file)
    assert outline(read(file.getvalue())) == (
        "<Chapter 1> Chapter 1 1. Mix (A) Salt Dot 2. Stir (A) Egg <Chapter 2. Home> "
        "Chapter 2. Home 2.1. 5 rooms 7. Sit 9. Eat Plain Lost"
    )


REFUSED = {
    "DRM": epub(PAGES, more={"META-INF/encryption.xml": DRM.format("aes128-cbc")}),
    "by DRM": epub(PAGES, more={"rights.xml": "", "OPS/text/a.xhtml": b"\xfe\x81"}),
    "a PDF": b"%PDF-1.7\n\xe2\xe3",
    "a Kindle book": bytes(60) + b"BOOKMOBI",
    "one with a password": b"\xd0\xcf\x11\xe0\xa1",
    "lacks OPS/text/a.xhtml": epub(PAGES, more={"OPS/text/a.xhtml": None}),
    "cut short": epub(PAGES)[:-30],
    "no EPUB or DOCX": zipped({"a.txt": "Hello."}),
    "damaged": zipped({"word/document.xml": "<"}),
    "holds no text": epub({"a": '<img src="a.png"/>'}),
    "cannot be read whole": "<html>" + "<div>" * 3000 + "lost",
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_read_is_refused_by_name(message):
    with pytest.raises(JobError, match=message) as raised:
        read(REFUSED[message])
    assert not raised.value.may_pass


@pytest.mark.parametrize("limit", ["MAX_BYTES", "_MAX_MARKUP_BYTES", "_MAX_FILES"])
def test_an_archive_past_a_limit_is_refused(monkeypatch, limit):
    monkeypatch.setattr(archive, limit, 3)
    with pytest.raises(JobError, match="the limit for a book"):
        read(epub(PAGES))


@given(st.integers(0, 1500), st.binary(min_size=1, max_size=4))
def test_a_damaged_epub_is_read_whole_or_refused(place, noise):
    data = bytearray(epub(PAGES, CONTENTS))
    data[-place - len(noise) - 1 : -place - 1] = noise
    try:
        book = read(bytes(data))
    except JobError:
        return
    assert spoken(book)[0] == "one It began. It went on. Two It ended."


def test_a_cover_is_kept_or_made_a_jpeg():
    assert b64decode(cover_of(picture("mjpeg")).data) == picture("mjpeg")
    made = [cover_of(each) for each in (picture("gif"), picture("png", 1500))]
    assert [(each.media_type, each.width) for each in made] == [
        ("image/jpeg", 48),
        ("image/jpeg", 1400),
    ]
    assert [cover_of(each) for each in (b"<svg/>", picture()[:40])] == [None, None]
