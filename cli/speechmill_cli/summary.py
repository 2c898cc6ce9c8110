"""The closing summary of a run."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from speechmill.store.batches import Outcome, Progress
from speechmill.store.tables import JobState
from speechmill_cli.terminal import count, length, say, short

_MAX_NAMED = 10


def print_summary(
    before: Progress, after: Progress, seconds: float, outcomes: Iterable[Outcome], output: Path
) -> None:
    failures: list[str] = []
    doubts: list[str] = []
    warnings: Counter[str] = Counter()
    num_warned = 0
    for outcome in outcomes:
        if outcome.state == JobState.FAILED and len(failures) < _MAX_NAMED:
            failures.append(
                f"{short(outcome.source)}: {outcome.error_message} ({outcome.error_code})"
            )
        elif outcome.warnings:
            warnings.update(outcome.warnings)
            num_warned += 1
            if len(doubts) < _MAX_NAMED:
                doubts.append(f"{short(outcome.source)}: {', '.join(outcome.warnings)}")
    counts = after.counts
    _print_some("Warning", doubts, num_warned)
    _print_some("Failed", failures, counts[JobState.FAILED])

    earlier = before.counts[JobState.SUCCEEDED]
    say(
        f"{counts[JobState.SUCCEEDED]:,} succeeded"
        + (f" ({earlier:,} done already)" if earlier else "")
        + f", {counts[JobState.FAILED]:,} failed"
        + f", {counts[JobState.SKIPPED]:,} skipped as not media."
    )
    if warnings:
        kinds = ", ".join(f"{number:,} {code}" for code, number in warnings.most_common())
        say(f"{count(num_warned, 'file')} with warnings: {kinds}.")
    if seconds and (audio := after.audio_seconds - before.audio_seconds) > 0:
        say(f"{length(audio)} of audio in {length(seconds)}: {audio / seconds:,.1f}x real time.")
    if counts[JobState.SUCCEEDED]:
        say(f"Transcripts are in {short(output.as_uri())}")


def _print_some(label: str, lines: list[str], total: int) -> None:
    for line in lines:
        say(f"{label}: {line}")
    if total > len(lines):
        say(f"{label}: {total - len(lines):,} more; --report FILE lists them all")
