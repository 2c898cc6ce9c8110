"""Small files that were made for this project."""

from pathlib import Path

DATA = Path(__file__).parent
BOOK = DATA / "book.txt"
GERMAN = DATA / "german.opus"
MINIATURE = DATA / "miniature"
