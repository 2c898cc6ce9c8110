"""Read plain text and Markdown, which need not be told apart."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

from speechmill_models.text.markup import with_marks_hidden, without_markup
from speechmill_worker.books.book import Book, Passage, find_chapters, is_chapter_heading

# YAML's or TOML's. People type what neither would parse, such as "title: Dune: Part Two".
# After a rule that opens the text itself, there is a blank line or no key.
_FRONT_MATTER = re.compile(
    r"\s*+(---|\+\+\+)[ \t]*\n(?P<fields>(?:#.*\n)*+(?:\n*+[\w-]+|[\w\"' -]{1,40}?) *[:=].*\n"
    r"(?:.*\n){0,500}?)(?:\1|\.\.\.)[ \t]*(?:\n|\Z)"
)
_PANDOC_TITLE = re.compile(r"% (?P<title>.+)\n(?:% ?(?P<author>.*)\n)?(?:%.*\n)?(?=[\n#])")
_LINK_DEFINITION = re.compile(r"(?m)^ {0,3}\[[^]^\n]{1,200}\]: +<?(\S*[/#]\S*?)>?(?: +\".*\")? *$")
_SENTENCE_END = re.compile(r"[.,;!?…\"”]\s*\Z")
_CONTENTS = re.compile(r"^(?:[ \t]*(?:[-*+]|\d+\.) \[[^\]\n]+\]\(#[^)\n]*\)[ \t]*\n){2,}", re.M)
_MAX_HEADING_CHARACTERS = 300


def read_plain(text: str) -> Book:
    text, book = re.sub(r"\r\n?", "\n", text), Book([])
    if found := _FRONT_MATTER.match(text):
        book.title = _field(found["fields"], "title")
        book.author = _field(found["fields"], "authors?")
    elif found := _PANDOC_TITLE.match(text):
        book.title, book.author = found["title"], found["author"] or ""
    text = _CONTENTS.sub("", text[found.end() if found else 0 :])
    if addresses := _LINK_DEFINITION.findall(text):
        book.warnings.append(("unspoken", f"links' addresses are not read: {addresses[0][:200]}"))
    book.passages = list(_passages(_LINK_DEFINITION.sub("", text)))
    find_chapters(book)
    return book


def _field(fields: str, name: str) -> str:
    """The items of a list are joined."""
    found = re.search(rf"(?im)^[\"']?{name}[\"']? *[:=](.*(?:\n[ \t-].*)*)", fields)
    lines = [line.strip() for line in found[1].split("\n")] if found else []
    lines[1:] = (line for line in lines[1:] if not re.match(r"(?:- )?(?!name)\w+: ", line))
    values = (re.sub(r"^(?:- )?name: |^- |^[>|]-?$|^\[|\]$", "", line) for line in lines)
    separator = " " if name == "title" else ", "
    return separator.join(re.sub(r"""(["'])(.*?)\1(?=,|$)""", r"\2", v) for v in values if v)


def _passages(text: str) -> Iterator[Passage]:
    lines, start = text.split("\n"), 0
    tokens = MarkdownIt("zero").enable(["heading", "lheading", "fence", "hr"]).disable("inline")
    headings = {}
    for token in tokens.parse(text):
        if token.type == "heading_open" and (span := token.map) and span[1] - span[0] <= 2:
            # In plain text, dashes under a sentence are a break between scenes.
            is_break = token.markup == "-" and _SENTENCE_END.search(lines[span[0]])
            headings[span[0]] = 0 if is_break else int(token.tag[1])
    for number, line in enumerate(lines):
        level = headings.get(number, 0) if len(line) < _MAX_HEADING_CHARACTERS else 0
        follows_a_gap = number == start or not lines[number - 1].strip()
        runs_on = "".join(lines[number + 1 : number + 2]).lstrip()[:1].islower()
        if level or (follows_a_gap and not runs_on and is_chapter_heading(line)):
            if (before := "\n".join(lines[start:number])).strip():
                yield Passage(before)
            title = without_markup(with_marks_hidden(" ".join(line.split())))[0]
            yield Passage(line, level if title else 0, title=title)
            start = number + 1
    yield Passage("\n".join(lines[start:]))
