"""Which files a run takes, and which it leaves."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from speechmill.errors import ErrorCode
from speechmill.store.batches.control import Batches
from speechmill.store.job_control import JobControl
from speechmill.store.results.trash import Trash
from tests.nights import MODELS, told


def test_only_new_and_changed_files_are_taken(nights):
    for name in ("a.wav", "deep/b.wav"):
        nights.put(name)
    nights.schedule()
    assert told(nights.night()) == {"succeeded": 2}
    quiet = nights.night()
    assert (told(quiet), quiet.counts.skipped, quiet.notice) == ({"unchanged": 2}, 2, None)
    nights.put("c.wav")
    nights.put("a.wav", "put back from an older backup", age=9000)
    assert told(nights.night()) == {"succeeded": 2, "unchanged": 1}
    assert (nights.output / "a.wav.txt").read_text() == "put back from an older backup\n"
    assert len(nights.heard) == 4


@pytest.mark.parametrize("options", [{"language": "de"}, {"model": MODELS[1]}])
def test_another_model_or_option_takes_all_again(nights, options):
    nights.put("a.wav")
    nights.schedule()
    nights.night()
    nights.change("0 3 * * *", batch={"priority": 0, "options": {"temperature": 0}})
    assert told(nights.night()) == {"unchanged": 1}
    nights.change(batch={"options": options})
    assert [told(nights.night()) for _ in range(2)] == [{"succeeded": 1}, {"unchanged": 1}]
    assert len(nights.heard) == 2


def test_one_more_format_a_copy_and_a_touch_need_no_model(nights):
    nights.put("a.wav", "hello")
    nights.schedule()
    nights.night()
    nights.change(batch={"options": {"formats": ["txt", "srt"]}})
    run = nights.night()
    assert (told(run), run.summary.speed) == ({"succeeded": 1, "reused": 1}, None)
    assert "hello" in (nights.output / "a.wav.srt").read_text()
    nights.put("a.wav", "hello", age=100)
    copy = nights.put("copy.wav", "hello")
    assert told(nights.night()) == {"succeeded": 2, "reused": 2}
    written = json.loads((nights.output / "copy.wav.json").read_text())
    assert (written["text"], written["provenance"]["source"]) == ("hello", str(copy))
    nights.change(batch={"options": {"formats": ["json"]}})
    assert told(nights.night()) == {"unchanged": 2}
    assert nights.heard == ["hello"]


def test_twins_that_run_at_once_share_one_reading(nights):
    for number in range(6):
        nights.put(f"{number}.wav", "same")
    nights.schedule()
    batch_id = nights.begin()
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(nights.attempt, [nights.lease(batch_id) for _ in range(6)]))
    assert (told(nights.finish(batch_id)), nights.heard) == (
        {"succeeded": 6, "reused": 5},
        ["same"],
    )


def test_a_twin_outlives_the_job_that_it_copied(nights):
    nights.put("a.wav", "same")
    nights.put("b.wav", "same")
    nights.schedule()
    lines = nights.jobs(nights.night())
    trash = Trash(nights.database, nights.storage)
    trash.destroy(JobControl(nights.database).delete(lines["a.wav"].job_id))
    assert nights.found("same") == [("b.wav", "same")]
    assert told(nights.night()) == {"succeeded": 1, "reused": 1, "unchanged": 1}


def test_a_passing_fault_is_tried_each_night_and_a_bad_file_once_it_changes(nights):
    nights.put("bad.wav", "junk")
    nights.put("flaky.wav")
    nights.faults["flaky.wav"] = ErrorCode.READ_FAILED
    nights.schedule()
    assert told(nights.night()) == {"failed": 2}
    assert told(nights.night()) == {"failed": 1, "unreadable": 1}
    del nights.faults["flaky.wav"]
    assert told(nights.night()) == {"succeeded": 1, "unreadable": 1}
    nights.put("bad.wav", "mended")
    assert told(nights.night()) == {"succeeded": 1, "unchanged": 1}
    assert nights.heard.count("junk") == 1


def test_a_file_that_still_grows_is_left_for_the_next_run(nights):
    nights.put("growing.wav", "half", age=0)
    nights.put("fresh.wav", age=0)
    nights.schedule(quiet_seconds=600)
    nights.runs.keep_time(nights.schedules.get(nights.id, ()).next_runs[0].timestamp())
    nights.list()
    nights.put("growing.wav", "half, and more", age=0)
    run = nights.finish(nights.history()[0].id)
    assert told(run) == {"succeeded": 1, "being_written": 1}
    assert nights.jobs(run)["growing.wav"].error.code == "being_written"
    assert told(nights.night()) == {"succeeded": 1, "unchanged": 1}
    assert nights.heard == ["fresh.wav", "half, and more"]


def test_what_an_earlier_run_holds_is_left_to_it(nights):
    nights.put("a.wav")
    nights.schedule()
    earlier = nights.begin()
    assert told(nights.night()) == {"held": 1}
    Batches(nights.database).cancel(earlier)
    assert told(nights.night()) == {"succeeded": 1}


def test_a_held_file_goes_to_a_run_with_other_options(nights):
    nights.put("a.wav")
    nights.schedule()
    earlier = nights.begin()
    nights.change(batch={"options": {"language": "de"}})
    assert told(nights.night()) == {"succeeded": 1}
    assert nights.jobs(nights.finish(earlier))["a.wav"].error.code == "superseded"
    assert len(nights.heard) == 1


def test_runs_that_list_at_once_take_each_file_once(nights):
    for number in range(50):
        nights.put(f"{number}.wav")
    nights.schedule()
    runs = [nights.runs.run_now(nights.id) for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: nights.list(), runs))
    assert sum(nights.batch(run).summary.new for run in runs) == 50
    assert sum(nights.batch(run).summary.skipped for run in runs) == 100


def test_a_first_run_takes_over_what_a_batch_did(nights):
    for name in ("a.wav", "b.wav"):
        nights.put(name)
    nights.plain_batch()
    (nights.output / "b.wav.txt").unlink()
    nights.schedule()
    assert told(nights.night()) == {"unchanged": 1, "succeeded": 1, "reused": 1}
    assert told(nights.night()) == {"unchanged": 2}
    assert (nights.output / "b.wav.txt").exists()


def test_retention_does_not_make_old_files_new(nights):
    nights.put("a.wav")
    nights.put("bad.wav", "junk")
    nights.schedule()
    nights.night()
    Trash(nights.database, nights.storage).expire(-1)
    assert nights.history() == []
    assert told(nights.night()) == {"unchanged": 1, "unreadable": 1}
    nights.put("a.wav", "new")
    assert told(nights.night()) == {"succeeded": 1, "unreadable": 1}


def test_a_manifest_is_read_anew_each_night(nights):
    nights.put("a.wav")
    manifest = nights.put("list.txt", "a.wav\nlate.wav\na.wav\n")
    nights.schedule(batch={"manifest": str(manifest)})
    assert told(nights.night()) == {"succeeded": 1, "failed": 1, "other": 1}
    assert told(nights.night()) == {"unchanged": 1, "unreadable": 1, "other": 1}
    nights.put("late.wav")
    nights.put("a.wav", "replaced")
    assert told(nights.night()) == {"succeeded": 2, "other": 1}


def test_a_source_that_is_gone_fails_the_run_and_forgets_nothing(nights):
    nights.put("a.wav")
    nights.schedule()
    nights.night()
    moved = nights.source.rename(nights.folder / "unmounted")
    assert nights.night().state == "failed"
    nights.source.mkdir()
    assert nights.night().notice.code == "no_files"
    moved.rename(nights.source)
    assert told(nights.night()) == {"unchanged": 1}


@pytest.mark.parametrize("seed", range(2))
def test_any_history_ends_with_the_right_outputs_and_no_reading_twice(nights, seed):
    rng, texts, runs = random.Random(seed), {}, []
    nights.schedule()
    for turn in range(40):
        action = rng.choice(["put", "put", "begin", "step", "step", "cancel"])
        if action == "put":
            texts[name := f"{rng.randrange(5)}.wav"] = f"text{rng.randrange(8)}"
            nights.put(name, texts[name], age=1000 + turn)
        elif action == "begin" or not runs:
            runs.append(nights.begin())
        elif action == "step":
            nights.step(rng.choice(runs))
        else:
            Batches(nights.database).cancel(runs.pop())
    for run in runs:
        nights.finish(run)
    nights.night()
    assert told(nights.night()) == {"unchanged": len(texts)}
    assert {name: (nights.output / f"{name}.txt").read_text().strip() for name in texts} == texts
    assert len(nights.heard) == len(set(nights.heard))
    hits = [hit for number in range(8) for hit in nights.found(f"text{number}")]
    assert sorted(hits) == sorted(texts.items())


def test_a_retry_of_an_older_run_leaves_a_newer_run_s_outputs(nights):
    nights.put("a.wav")
    nights.faults["a.wav"] = ErrorCode.WORKER_LOST
    nights.schedule()
    older = nights.night()
    assert told(nights.night()) == {"unreadable": 1}
    del nights.faults["a.wav"]
    nights.change(batch={"options": {"language": "de"}})
    assert told(nights.night()) == {"succeeded": 1}
    Batches(nights.database).retry(older.id, nights.settings.allowed_roots)
    assert told(nights.finish(older.id)) == {"succeeded": 1, "reused": 1}
    assert '"language": "de"' in (nights.output / "a.wav.json").read_text()
    assert told(nights.night()) == {"unchanged": 1}


def test_what_the_server_could_not_do_is_asked_again(nights):
    nights.put("a.wav")
    nights.faults["a.wav"] = ErrorCode.INVALID_OPTIONS  # as when it has no aligner
    nights.schedule()
    assert told(nights.night()) == {"failed": 1}
    del nights.faults["a.wav"]
    assert told(nights.night()) == {"succeeded": 1}
