from itertools import islice

import numpy as np
import pytest

from harness.media import EXAMPLES
from harness.records import claim_next, entry, list_batch
from speechmill.settings import Settings
from speechmill.store.results.results import Results
from speechmill_models.engine.loop import Engine
from speechmill_models.families.campplus.files import FILE
from speechmill_worker.audio.feed import windows_of
from speechmill_worker.context import JobContext
from speechmill_worker.speakers import embedder
from speechmill_worker.speakers.pieces import Piece


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_later_attempt_embeds_only_what_is_left(database, speaker_model, monkeypatch):
    monkeypatch.setattr(embedder, "_SAVED_PIECES", 4)
    monkeypatch.setattr(embedder.Embedder, "requests_per_job", 1)
    model = embedder.Embedder(speaker_model / FILE, engine := Engine(), Settings(device="cpu"))
    job = JobContext(claim_next(database, list_batch(database, [entry("a")])), lambda: 0)
    pieces, asked = [Piece(None, n, n + 1.5, "", n, 1, True) for n in range(14)], []

    def embed(limit=None):
        def feed(file, options, tell):
            asked.append(len(options.spans))
            yield from islice(windows_of(None, file, options, tell), limit)
            assert limit is None, "cut off"

        with (EXAMPLES / "talks/lighthouse.m4a").open("rb") as file:
            return model.embed(job, pieces, file, feed, Results(database))

    with pytest.raises(AssertionError, match="cut off"):
        embed(10)
    resumed = embed()
    assert np.array_equal(embed(), resumed)
    engine.close()
    assert asked == [14, 6]
    assert (resumed @ resumed.mean(0)).min() > 0.3  # all are of the one reader
