"""Every relative link in the manual leads to a file, and to a heading if it names one."""

import re
from collections import Counter
from functools import cache
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links(page):
    parts = [part for token in tokens(page) for part in token.children or []]
    return [link for part in parts if (link := part.attrGet("href") or part.attrGet("src"))]


def anchors(page):
    """As GitHub makes them: a repeated heading gets -1, -2 and so on."""
    seen = Counter()
    for opening, heading in pairwise(tokens(page)):
        if opening.type == "heading_open":
            parts = [p.content for p in heading.children if p.type in ("text", "code_inline")]
            anchor = re.sub(r"[^\w\- ]", "", "".join(parts).lower()).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


def broken_links(page):
    def is_broken(link):
        parts = urlsplit(link)
        if parts.scheme or parts.netloc:
            return False
        target = page.parent / unquote(parts.path) if parts.path else page
        if not target.exists():
            return True
        names_heading = parts.fragment and target.suffix == ".md"
        return names_heading and unquote(parts.fragment) not in anchors(target)

    return list(filter(is_broken, links(page)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    assert broken_links(page) == []


def test_broken_links_are_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "# OpenAI's `audio` API\n\n## Jobs\n\n## Jobs\n\n"
        "[a](#openais-audio-api) [b](a.md#jobs-1) [c](https://speech.example/x) `[d](code.md)`\n\n"
        "| Table |\n|---|\n| [e](gone.md) [f](a.md#jobs-2) ![g](gone.png) |\n"
    )
    assert broken_links(page) == ["gone.md", "a.md#jobs-2", "gone.png"]
