"""How many words are wrong at each confidence, beside what `doubt` takes it to mean.

    python -m benchmarks.calibration SET OUT [SET OUT ...]

OUT holds the JSON transcripts of the set, from any model.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import jiwer

from benchmarks.sets import Recording, normalizer, read_set
from speechmill.transcript.doubt import risk_of

_EDGES = 0.95, 0.9, 0.8, 0.7, 0.5, 0


def scored_words(recording: Recording, segments: list[dict]) -> Iterator[tuple[float, int]]:
    """Each word's segment's confidence, and its errors, with the words left out just before it."""
    normalize = normalizer()
    heard = [
        (word, segment["confidence"])
        for segment in segments
        for word in normalize(segment["text"], recording.language).split()
    ]
    if not heard:
        return
    errors, said = [0] * len(heard), normalize(recording.text, recording.language)
    for chunk in jiwer.process_words(said, " ".join(word for word, _ in heard)).alignments[0]:
        if chunk.type == "delete":
            errors[min(chunk.hyp_start_idx, len(heard) - 1)] += (
                chunk.ref_end_idx - chunk.ref_start_idx
            )
        elif chunk.type != "equal":
            for place in range(chunk.hyp_start_idx, chunk.hyp_end_idx):
                errors[place] += 1
    yield from zip((confidence for _, confidence in heard), errors, strict=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folders", nargs="+", type=Path, metavar="SET OUT")
    folders, bins = parser.parse_args().folders, defaultdict(list)
    for folder, output in zip(folders[::2], folders[1::2], strict=True):
        for recording in read_set(folder):
            segments = json.loads((output / f"{recording.name}.json").read_bytes())["segments"]
            for pair in scored_words(recording, segments):
                bins[next(edge for edge in _EDGES if pair[0] >= edge)].append(pair)
    print("| Confidence from | Words | Wrong | Expected |\n|---|---|---|---|")
    for edge, pairs in sorted(bins.items(), reverse=True):
        wrong, expected = fmean(n for _, n in pairs), fmean(risk_of(c) for c, _ in pairs)
        print(f"| {edge} | {len(pairs):,} | {wrong:.1%} | {expected:.1%} |")


if __name__ == "__main__":
    main()
