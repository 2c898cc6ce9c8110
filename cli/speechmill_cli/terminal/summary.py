"""The closing summary of a run."""

import heapq
from collections import Counter
from collections.abc import Iterable

from speechmill import locations
from speechmill.schemas.responses import KEPT_REMEDY, OUTPUT_KEPT, JobState, ReportLine
from speechmill_cli.terminal.text import count, length, say, short
from speechmill_worker.scheduler.listing.names import may_be_sound

_MAX_NAMED = 10
_MAX_WORST = 5
_MIN_NAMED_DOUBT = 0.15  # clean speech stays below it


def print_summary(
    lines: Iterable[ReportLine],
    num_earlier: int,
    num_reused: int,
    audio_seconds: float,
    seconds: float,
    output: str,
    kind: str = "transcribe",
) -> bool:
    """Returns whether there are files, and none of them is one to work on."""
    wanted, made = (
        ("text", "The audio is") if kind == "synthesize" else ("media", "Transcripts are")
    )
    failures: list[str] = []
    doubts: list[str] = []
    kept: list[str] = []
    counts: Counter[JobState] = Counter()
    warnings: Counter[str] = Counter()
    unread: list[str] = []
    num_warned = num_unread = num_systems = 0
    worst: list[tuple[float, int, str]] = []  # a heap
    for number, line in enumerate(lines):
        counts[line.state] += 1
        if line.state == JobState.SKIPPED and locations.is_left_out(line.source):
            num_systems += 1
        elif line.state == JobState.SKIPPED and kind == "transcribe" and may_be_sound(line.source):
            num_unread += 1
            unread += [short(line.source)] * (len(unread) < _MAX_NAMED)
        if line.doubt and line.doubt >= _MIN_NAMED_DOUBT:
            keep = heapq.heappush if len(worst) < _MAX_WORST else heapq.heappushpop
            keep(worst, (line.doubt, -number, line.source))
        if line.notice and len(kept) < _MAX_NAMED:
            names = line.notice.message.removeprefix("kept ").removesuffix(f": {KEPT_REMEDY}")
            kept.append(", ".join(map(short, names.split(", "))))
        if line.state == JobState.FAILED and line.error and len(failures) < _MAX_NAMED:
            failures.append(f"{short(line.source)}: {line.error.message} ({line.error.code})")
        elif line.warnings:
            warnings.update(line.warnings)
            num_warned += 1
            if len(doubts) < _MAX_NAMED:
                doubts.append(f"{short(line.source)}: {', '.join(line.warnings)}")
    _print_some("Warning", doubts, num_warned)
    for doubt, _, source in sorted(worst, reverse=True):
        say(f"Listen first: {short(source)} (doubt {doubt:.2f})")
    _print_some("Kept", kept, warnings[OUTPUT_KEPT])
    if kept:
        say(f"{OUTPUT_KEPT}: {KEPT_REMEDY}.")
    _print_some("Not read, being in no known format", unread, num_unread)
    _print_some("Failed", failures, counts[JobState.FAILED])

    say(
        f"{counts[JobState.SUCCEEDED]:,} succeeded"
        + (f" ({num_earlier:,} done already)" if num_earlier else "")
        + f", {counts[JobState.FAILED]:,} failed"
        + (f", {counts[JobState.CANCELLED]:,} cancelled" if counts[JobState.CANCELLED] else "")
        + f", {counts[JobState.SKIPPED] - num_systems:,} skipped as not {wanted}."
    )
    if num_systems:
        say(f"Recycle bins, systems' own folders and what is in them: {num_systems:,} left out.")
    if is_in_vain := counts[JobState.SKIPPED] == counts.total() > num_systems:
        say(f"There are files, but no {'text' if kind == 'synthesize' else 'recording'}.")
    if num_reused > 0:
        say(f"{count(num_reused, 'file')} needed no model.")
    if warnings:
        kinds = ", ".join(f"{number:,} {code}" for code, number in warnings.most_common())
        say(f"{count(num_warned, 'file')} with warnings: {kinds}.")
    if seconds and audio_seconds > 1e-3:
        speed = audio_seconds / seconds
        say(f"{length(audio_seconds)} of audio in {length(seconds)}: {speed:,.1f}x real time.")
    if counts[JobState.SUCCEEDED]:
        say(f"{made} in {short(locations.display(output))}")
    return is_in_vain


def _print_some(label: str, lines: list[str], total: int) -> None:
    for line in lines:
        say(f"{label}: {line}")
    if total > len(lines):
        say(f"{label}: {total - len(lines):,} more; --report FILE lists them all")
