"""Find a recording's voices among the embeddings of its pieces, and give each piece one."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from speechmill_worker.speakers.pieces import Piece

Floats = NDArray[np.float32]
Labels = NDArray[np.intp]

_SURE_SECONDS, _FULL_SECONDS = 1.0, 2.0  # of a piece: to be clustered, and to count in full
_MAX_CLUSTERED = 4000  # about three hours' pieces. Linkage is quadratic, so more are sampled
_MIN_SHARE, _MAX_SHARE = 0.03, 0.1  # of the speech, below which a cluster is no speaker
_MIN_SECONDS, _MAX_SECONDS = 3, 8  # and the bounds of that limit
_ROUNDS = 3
# Cosines
_LINK, _LINK_WITH_COUNT = 0.45, 0.55
_SAME_VOICE = 0.75
_CHANGE_COST = 0.15  # of a change of speaker inside a sentence, in cosine times seconds


def label_by_voice(pieces: Sequence[Piece], embeddings: Floats, counts: range) -> Labels:
    """The number of voices is the nearest of `counts` to what it would find by itself."""
    seconds = np.array([piece.seconds for piece in pieces], np.float32).clip(min=0.01)
    is_sure = seconds >= min(_SURE_SECONDS, np.sort(seconds)[-min(counts.start, len(seconds))])
    sure = _Sure(embeddings[is_sure], seconds[is_sure])
    centroids = sure.voices()
    if len(centroids) not in counts:
        centroids = sure.voices(min(max(len(centroids), counts[0]), counts[-1]))
    return best_path(pieces, embeddings @ centroids.T * seconds.clip(max=_FULL_SECONDS)[:, None])


def best_path(pieces: Sequence[Piece], scores: Floats) -> Labels:
    """By Viterbi's algorithm, from each piece's score for each speaker."""
    totals, own = np.zeros(scores.shape[1]), np.arange(scores.shape[1])
    sources = np.empty(scores.shape, np.int16)
    for place, piece in enumerate(pieces):
        before = pieces[place - 1]
        is_free = before.ends_sentence or before.channel != piece.channel
        changed = totals.max() - (0 if is_free else _CHANGE_COST)
        sources[place] = np.where(totals >= changed, own, totals.argmax())
        totals = np.maximum(totals, changed) + scores[place]
    labels, label = np.empty(len(pieces), np.intp), totals.argmax()
    for place in reversed(range(len(pieces))):
        labels[place], label = label, sources[place, label]
    return labels


class _Sure:
    """The pieces that are long enough to tell a voice by."""

    def __init__(self, embeddings: Floats, seconds: Floats) -> None:
        from scipy.cluster.hierarchy import linkage  # slow to import

        self._embeddings, self._seconds = embeddings, seconds
        self._sample = np.sort(np.random.default_rng(0).permutation(len(seconds))[:_MAX_CLUSTERED])
        sampled = embeddings[self._sample]
        self._tree = linkage(sampled, "average", "cosine") if len(sampled) > 1 else None

    def voices(self, count: int | None = None) -> Floats:
        """Their centroids."""
        centroids = self._clusters(count)
        for _ in range(_ROUNDS):
            labels = (self._embeddings @ centroids.T).argmax(1)
            sums, sizes = _sums(self._embeddings, self._seconds, labels)
            centroids = _unit(sums)
        while len(sums) > (count or 1):
            cosines = centroids @ centroids.T
            if count:  # Ward's cost
                merits = (cosines - 1) * np.outer(sizes, sizes) / np.add.outer(sizes, sizes)
            else:  # the centroid of few pieces is noisy, which lowers its cosines
                purity = np.sqrt(sizes / (sizes + 1))
                merits = cosines / np.outer(purity, purity)
            np.fill_diagonal(merits, -np.inf)
            first, second = np.unravel_index(merits.argmax(), merits.shape)
            if not count and merits[first, second] < _SAME_VOICE:
                break
            sums[first] += sums[second]
            sizes[first] += sizes[second]
            sums, sizes = np.delete(sums, second, 0), np.delete(sizes, second)
            centroids = _unit(sums)
        return centroids

    def _clusters(self, count: int | None) -> Floats:
        from scipy.cluster.hierarchy import fcluster

        if self._tree is None:
            return self._embeddings
        labels = fcluster(self._tree, 1 - (_LINK_WITH_COUNT if count else _LINK), "distance")
        if count and labels.max() < count:
            labels = fcluster(self._tree, count, "maxclust")
        seconds, total = self._seconds[self._sample], self._seconds.sum()
        lengths = np.bincount(labels - 1, seconds)
        least = min(np.clip(_MIN_SHARE * total, _MIN_SECONDS, _MAX_SECONDS), _MAX_SHARE * total)
        num_kept = max(count or 1, np.count_nonzero(lengths >= least))
        sums, _ = _sums(self._embeddings[self._sample], seconds, labels)
        return _unit(sums[np.argsort(-lengths, kind="stable")[:num_kept]])


def _sums(embeddings: Floats, seconds: Floats, labels: Labels) -> tuple[Floats, Labels]:
    """For each label that is in use: its embeddings weighted by length, and their number."""
    _, places, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    sums = np.zeros((len(sizes), embeddings.shape[1]), np.float32)
    np.add.at(sums, places, embeddings * seconds[:, None])
    return sums, sizes


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float32)
