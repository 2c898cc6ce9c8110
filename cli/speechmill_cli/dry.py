"""`speechmill transcribe --dry-run`: say what would be done, and do none of it."""

from collections import Counter
from contextlib import ExitStack

from speechmill import locations
from speechmill.errors import JobError
from speechmill.recipe import Options
from speechmill.schemas import JobState
from speechmill.store.entries import Entry
from speechmill.store.results import Results
from speechmill_cli.arguments import Call
from speechmill_cli.defaults import default_model
from speechmill_cli.store import open_store, store_exists
from speechmill_cli.terminal import count, length, say, short
from speechmill_worker.audio.container import open_container, stated_seconds
from speechmill_worker.models.shelf import Shelf


def preview(call: Call[Options]) -> int:
    call.check_home()
    model = default_model(call.settings, call.options.task)
    setup = Shelf(call.settings).setup_if_here(model, with_aligner=call.options.words)
    plan = call.plan(call.recipe(setup))
    counts: Counter[str] = Counter()
    audio_seconds = 0.0
    with ExitStack() as stack:
        results = None
        if store_exists(call.settings):
            results = Results(stack.enter_context(open_store(call.settings)))
        for chunk in plan.entries(results):
            for entry in chunk:
                action, detail, seconds = _foresee(entry)
                counts[action] += 1
                audio_seconds += seconds
                if action != "done":
                    say(f"{action:<10} {short(locations.display(entry.source))}{detail}")
    is_timed = all(map(locations.is_local, call.sources))
    about = f" (about {length(audio_seconds)})" if is_timed else ""
    say(
        f"Would transcribe {count(counts['transcribe'], 'file')}{about} "
        f"with {model}{'' if setup else ', after downloading it'}. "
        f"To render only: {counts['render']:,}. Done already: {counts['done']:,}. "
        f"Unreadable: {counts['fail']:,}. Not media: {counts['skip']:,}."
    )
    return 0


def _foresee(entry: Entry) -> tuple[str, str, float]:
    """The action, what follows the file's name, and the seconds of audio for the model."""
    if entry.state == JobState.SUCCEEDED:
        return "done", "", 0
    if entry.state == JobState.SKIPPED:
        return "skip", "", 0
    if entry.error:
        return "fail", f": {entry.error.message}", 0
    target = f" -> {short(locations.display(entry.destination or ''))}.json"
    if entry.result:
        return "render", target, 0
    if not locations.is_local(entry.source):  # only a download would tell its length
        return "transcribe", target, 0
    try:
        with locations.to_path(entry.source).open("rb") as file, open_container(file) as container:
            return "transcribe", target, stated_seconds(container) or 0
    except JobError as error:
        return "fail", f": {error.message}", 0
    except OSError as error:
        return "fail", f": {JobError.from_read(error).message}", 0
