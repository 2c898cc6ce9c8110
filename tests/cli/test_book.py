"""A whole text through real Piper, and back through real Whisper."""

import json
from itertools import pairwise

import jiwer
import pytest
from transformers import WhisperTokenizer

from harness.cluster import Cluster
from harness.data import BOOK


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_book_comes_back_whole(tmp_path, tiny):
    with Cluster(tmp_path, "speechmill_cli", home=tmp_path / "home", model=tiny.name) as cluster:
        cluster.run("synthesize", BOOK, "-o", "out", "--format", "flac")
        cluster.run("transcribe", "out", "-o", "back", "--language", "en")
    made = json.loads((tmp_path / "out/book.txt.json").read_bytes())
    heard = json.loads((tmp_path / "back/book.txt.flac.json").read_bytes())
    written = BOOK.read_text()
    assert len(written.split()) >= 2000
    assert (made["text"].split(), made["warnings"]) == (written.split(), [])
    assert all(a["start"] < a["end"] < b["start"] for a, b in pairwise(made["segments"]))
    assert heard["duration"] == pytest.approx(made["duration"], abs=0.01)

    normalize = WhisperTokenizer.from_pretrained(tiny.folder).normalize
    expected, found = normalize(written), normalize(heard["text"])
    print(f"WER {jiwer.wer(expected, found):.2%}")
    assert jiwer.wer(expected, found) < 0.08
    assert found.split()[-1] == expected.split()[-1]
