"""What a vocabulary mends, and what terms that are never said cost.

    python -m benchmarks.vocabulary SET... [--model M] [--every N]

The rare words are those of the references that have five letters or more, and no token of their
own in Whisper's English vocabulary. The absent terms are capitalised words that have one, as
common names do, and are in no reference.
"""

import random
import re
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.runs import run_speechmill
from benchmarks.sets import Recording, files_of, parser_of_sets, read_set, word_error_rate
from speechmill_models.checkpoints import sources
from speechmill_worker.catalog.auto import TINY

_NUM_ABSENT = 1000


def words_of(text: str) -> Counter[str]:
    return Counter(re.findall(r"[a-z]+", text.lower()))


def term_lists(recordings: list[Recording]) -> tuple[list[str], list[str]]:
    """The rare words, and the absent terms."""
    pieces = sources.find(TINY).read_json("vocab.json")
    tokens = sorted(piece[1:] for piece in pieces if re.fullmatch(r"\u0120[A-Za-z]{4,}", piece))
    said = words_of(" ".join(recording.text for recording in recordings))
    lower, common = set(filter(str.islower, tokens)), set(map(str.lower, tokens))
    names = [t for t in tokens if t.istitle() and t.lower() not in lower and t.lower() not in said]
    rare = sorted(word for word in said if len(word) >= 5 and word not in common)
    return rare, random.Random(0).sample(names, _NUM_ABSENT)


def num_missed(recordings: list[Recording], texts: list[str], rare: list[str]) -> int:
    missed = (words_of(r.text) - words_of(text) for r, text in zip(recordings, texts, strict=True))
    return sum(counts[word] for counts in missed for word in rare)


def main() -> None:
    parser = parser_of_sets(__doc__)
    parser.set_defaults(model="auto")
    given = parser.parse_args()
    recordings = [each for folder in given.sets for each in read_set(folder, given.every)]
    rare, absent = term_lists(recordings)
    print(f"Rare words are said {num_missed(recordings, [''] * len(recordings), rare)} times.\n")
    print("| Vocabulary | WER | Rare words missed | Times real time |\n|---|---|---|---|")
    lists = {"None": [], f"{len(rare)} rare words": rare, f"{len(absent)} absent names": absent}
    for name, terms in lists.items():
        with tempfile.TemporaryDirectory() as scratch:
            (file := Path(scratch) / "terms.txt").write_text("\n".join(terms))
            flags = ["--model", given.model, "--vocabulary", str(file)]
            run = run_speechmill(files_of(recordings), flags, Path(scratch))
        speed = sum(recording.duration for recording in recordings) / run.work_seconds
        print(
            f"| {name} | {word_error_rate(recordings, run.texts):.2f}% "
            f"| {num_missed(recordings, run.texts, rare)} | {speed:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
