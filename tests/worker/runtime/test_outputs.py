"""Only unchanged bytes that speechmill wrote are replaced, whichever way the work came in."""

import json
import shutil

import pytest

from speechmill.errors import ErrorCode, JobError
from speechmill.outputs.delivery import Delivery, Recording
from speechmill.outputs.files import Outputs
from speechmill.places.places import Places
from speechmill.places.s3 import S3
from speechmill.store.batches.control import Batches
from speechmill.store.job_control import JobControl
from speechmill.store.results.trash import Trash
from speechmill.store.tables import schedules
from tests.nights import MODELS, told


@pytest.fixture(params=["command", "batch", "schedule"])
def run(request):
    """Transcribes into `out`, and gives the report by file name."""

    def by_command(nights, source=None, **options):
        return nights.command(source, **options)

    def by_batch(nights, source=None, **options):
        return nights.jobs(nights.plain_batch(source=str(source or nights.source), options=options))

    def by_schedule(nights, source=None, **options):
        batch = {"source": str(source or nights.source), "options": options}
        (nights.change if hasattr(nights, "id") else nights.schedule)(batch=batch)
        return nights.jobs(nights.night())

    return {"command": by_command, "batch": by_batch, "schedule": by_schedule}[request.param]


def assert_kept(line, name):
    assert (line.state, line.warnings) == ("succeeded", ["output_kept"])
    assert name in line.notice.message
    assert "--overwrite" in line.notice.message


@pytest.mark.parametrize("event", ["touch", "move", "new home", "replace", "new home, replace"])
def test_an_edit_outlasts(nights, run, event):
    nights.put("a.wav", "first")
    run(nights, formats=["txt", "srt"])
    (nights.output / "a.wav.txt").write_text("corrected")
    source = nights.source.rename(nights.folder / "in2") if event == "move" else None
    if event == "touch" or "replace" in event:
        nights.put("a.wav", "first" if event == "touch" else "second", age=100)
    nights = nights.new_home() if "new home" in event else nights
    assert_kept(run(nights, source, formats=["txt", "srt"])["a.wav"], "a.wav.txt")
    text = "second" if "replace" in event else "first"
    assert (nights.read("a.wav.txt"), text in nights.read("a.wav.srt")) == ("corrected", True)
    assert nights.heard == list({"first": 0, text: 0})
    assert nights.found(text) == [("a.wav", text)]
    assert nights.stored() == [text]

    (nights.output / "a.wav.txt").unlink()
    assert run(nights, source, formats=["txt", "srt"])["a.wav"].warnings == []
    assert nights.read("a.wav.txt") == text


@pytest.mark.parametrize("name", ["a.wav.srt", "a.wav.json"])
def test_a_foreign_file_stays_until_it_is_overwritten(nights, run, name):
    nights.put("a.wav", "said")
    nights.output.mkdir()
    (nights.output / name).write_text('{"theirs": 1}')
    assert_kept(run(nights, formats=["srt"])["a.wav"], name)
    assert nights.read(name) == '{"theirs": 1}'
    assert run(nights, formats=["srt"], overwrite=True)["a.wav"].warnings == []
    assert ("said" in nights.read(name), nights.heard) == (True, ["said"])


def test_an_edited_json_stays_in_a_new_home_and_does_not_pass_for_the_model_s(nights):
    nights.put("a.wav", "wrong")
    nights.command()
    edited = nights.read("a.wav.json").replace("wrong", "right")
    (nights.output / "a.wav.json").write_text(edited)
    nights = nights.new_home()
    assert_kept(nights.command()["a.wav"], "a.wav.json")
    assert (nights.found("right"), nights.read("a.wav.txt")) == ([("a.wav", "right")], "wrong")
    nights.command(output=nights.folder / "elsewhere")
    assert (nights.folder / "elsewhere/a.wav.txt").read_text() == "wrong\n"
    nights.put("a.wav", "new")
    assert_kept(nights.command()["a.wav"], "a.wav.json")
    assert (nights.read("a.wav.json"), nights.read("a.wav.txt")) == (edited, "new")


def test_a_new_home_finds_the_work_done_and_writes_nothing(nights, run):
    nights.put("a.wav", "said")
    run(nights)
    before = {path: path.stat().st_mtime_ns for path in nights.output.iterdir()}
    nights = nights.new_home()
    assert run(nights)["a.wav"].warnings == []
    assert {path: path.stat().st_mtime_ns for path in nights.output.iterdir()} == before
    assert (nights.heard, nights.found("said")) == (["said"], [("a.wav", "said")])


@pytest.mark.parametrize("in_a_new_home", [False, True])
def test_another_recording_s_place_is_refused(nights, run, in_a_new_home):
    one, two = nights.put("one/a.wav", "one"), nights.put("two/a.wav", "two")
    nights.command(one.parent)
    nights = nights.new_home() if in_a_new_home else nights
    error = run(nights, two.parent)["a.wav"].error
    assert error.code == "output_conflict"
    assert all(str(path) in error.message for path in (one, two))
    assert (nights.read("a.wav.txt"), nights.heard) == ("one", ["one"])
    assert run(nights, two.parent, overwrite=True)["a.wav"].state == "succeeded"
    assert nights.read("a.wav.txt") == "two"


@pytest.mark.parametrize("in_a_new_home", [False, True])
def test_a_redo_takes_every_format_along_and_outlasts_later_runs(nights, run, in_a_new_home):
    path = nights.put("a.wav", "said")
    run(nights, model=MODELS[0], formats=["txt", "srt"])
    nights.command(path, model=MODELS[1], formats=[], redo=True)
    assert (nights.read("a.wav.txt"), "SAID" in nights.read("a.wav.srt")) == ("SAID", True)
    nights = nights.new_home() if in_a_new_home else nights
    nights.put("a.wav", "said", age=100)
    run(nights, model=MODELS[0], language="en", formats=["txt", "vtt"])
    assert (nights.read("a.wav.txt"), "SAID" in nights.read("a.wav.vtt")) == ("SAID", True)
    path = path.rename(nights.source / "b.wav")
    run(nights, model=MODELS[0])
    assert (nights.read("b.wav.txt"), nights.found("said")) == ("SAID", [("b.wav", "SAID")])
    assert nights.heard == ["said", "said"]
    nights.put("b.wav", "changed")
    run(nights, model=MODELS[0])
    assert nights.read("b.wav.txt") == "changed"


def test_only_a_named_model_does_a_finished_file_again(nights, run):
    nights.put("a.wav", "said")
    run(nights, model=MODELS[1])
    nights.put("b.wav", "new")
    run(nights)
    assert (nights.read("a.wav.txt"), nights.read("b.wav.txt")) == ("SAID", "new")
    run(nights.new_home())
    assert nights.heard == ["said", "new"]
    run(nights, model=MODELS[0])
    assert nights.read("a.wav.txt") == "said"


def test_a_redo_runs_the_model_each_time_and_retries_any_failure(nights):
    nights.put("a.wav", "said")
    nights.put("b.wav", "lost")
    nights.faults["lost"] = ErrorCode.WORKER_LOST
    nights.command()
    del nights.faults["lost"]
    assert nights.command()["b.wav"].error.code == "worker_lost"
    for _ in range(2):
        assert nights.command(redo=True)["b.wav"].state == "succeeded"
    assert nights.command()["b.wav"].state == "succeeded"
    assert sorted(nights.heard) == ["lost"] * 3 + ["said"] * 3


def test_a_redo_that_was_cut_short_goes_on(nights):
    def stop():
        del nights.meanwhile["b"]
        raise KeyboardInterrupt

    for name in "ab":
        nights.put(f"{name}.wav", name)
    nights.meanwhile["b"] = stop
    with pytest.raises(KeyboardInterrupt):
        nights.command(redo=True)
    nights.bury()
    nights.command(redo=True)
    assert nights.heard == ["a", "b", "b"]


def test_doubt_over_redoes_only_the_doubtful_and_only_once(nights, run):
    nights.put("clear.wav", "clear")
    nights.put("faint.wav", "mumble")
    run(nights)
    for _ in range(2):
        run(nights, model=MODELS[1], doubt_over=0.1)
    run(nights, model=MODELS[0])
    assert (nights.read("clear.wav.txt"), nights.read("faint.wav.txt")) == ("clear", "MUMBLE")
    assert nights.heard == ["clear", "mumble", "mumble"]


def test_word_times_need_no_model(nights, run):
    def words():
        return json.loads(nights.read("a.wav.json"))["segments"][0]["words"]

    nights.put("a.wav", "said")
    for wanted in (False, True, False):
        assert run(nights, words=wanted)["a.wav"].warnings == []
        assert [word["word"] for word in words()] == ["said"] * wanted
    assert nights.heard == ["said"]


def test_a_recording_that_moved_is_one_hit_and_one_delete(nights, run):
    path = nights.put("a.wav", "said")
    run(nights)
    for name in ("b.wav", "a.wav", "c.wav"):
        path = path.rename(nights.source / name)
        run(nights)
        assert nights.found("said") == [(name, "said")]
    [hit] = nights.hits("said")
    Trash(nights.database, nights.storage).destroy(JobControl(nights.database).delete(hit.job_id))
    assert (nights.found("said"), nights.stored(), nights.heard) == ([], [], ["said"])


def test_a_copy_keeps_its_text_when_the_other_is_replaced(nights, run):
    shutil.copy2(nights.put("a.wav", "same"), nights.source / "b.wav")
    run(nights)
    assert len(nights.found("same")) == 1
    nights.put("b.wav", "other")
    run(nights)
    assert (nights.found("same"), nights.stored()) == ([("a.wav", "same")], ["other", "same"])


def test_rows_of_two_manifests_do_not_replace_each_other_s_speech():
    held = Delivery("text://000001#a", "a", "a", "file:///one.csv", "", {})
    held.check_source(Recording("text://000001#b", "b", "b", "file:///one.csv"), "file:///out/1")
    with pytest.raises(JobError, match=r"text:000001 in /two\.csv .* in /one\.csv"):
        held.check_source(Recording("text://000001#b", "b", "b", "file:///two.csv"), "file:///o")


def test_a_quiet_night_reads_no_output(nights, monkeypatch):
    nights.put("a.wav")
    nights.schedule()
    nights.night()
    for name in ("open", "exists"):
        monkeypatch.delattr(Places, name)
    assert told(nights.night()) == {"unchanged": 1}


def test_fields_of_a_later_release_are_passed_over_and_stay(nights):
    nights.put("a.wav", "said")
    nights.command()
    document = json.loads(nights.read("a.wav.json"))
    for part in (document, document["provenance"]["options"], document["outputs"]["sha256"]):
        part["novelty"] = "1"
    (nights.output / "a.wav.json").write_text(text := json.dumps(document))
    assert nights.new_home().command()["a.wav"].state == "succeeded"
    assert (nights.heard, nights.read("a.wav.json")) == (["said"], text)


def test_a_schedule_with_an_option_of_a_later_release_runs_and_names_it(nights):
    nights.put("a.wav")
    nights.schedule(batch={"options": {"language": "en"}})
    with nights.database.write() as connection:
        stored = connection.scalar(schedules.select().with_only_columns(schedules.c.request))
        stored["novelty"] = stored["batch"]["novelty"] = stored["batch"]["options"]["novelty"] = 1
        connection.execute(schedules.update().values(request=stored))
    assert nights.schedules.get(nights.id, ()).name == "n"
    assert "'novelty'" in nights.jobs(nights.night())["a.wav"].error.message


@pytest.fixture(params=["disk", pytest.param("s3", marks=pytest.mark.slow)])
def output(request, monkeypatch, tmp_path):
    if request.param == "disk":
        return (tmp_path / "out").as_uri()
    s3 = request.getfixturevalue("s3")
    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)
    return s3.new_prefix()


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("is_first_run", [True, False])
def test_what_is_saved_between_the_look_and_the_write_stays(
    nights, output, monkeypatch, is_first_run
):
    places, put = Places(0), Outputs._put

    def overtaken(self, name, *more):
        if name == "txt":
            places.write(self.uri(name), "user", ["just saved"])
        return put(self, name, *more)

    if not is_first_run:
        nights.put("a.wav", "first")
        nights.command(output=output)
    nights.put("a.wav", "second")
    monkeypatch.setattr(Outputs, "_put", overtaken)
    assert_kept(nights.command(output=output)["a.wav"], "a.wav.txt")
    with places.open(f"{output}/a.wav.txt") as text, places.open(f"{output}/a.wav.json") as whole:
        assert (text.file.read(), json.load(whole.file)["text"]) == (b"just saved", "second")


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.slow
@pytest.mark.parametrize("output", ["s3"], indirect=True)
def test_a_bucket_that_may_be_written_to_and_not_read(nights, output, monkeypatch):
    def denied(*_arguments):
        raise JobError(ErrorCode.PERMISSION_DENIED, "Forbidden (403)")

    monkeypatch.setattr(S3, "head", denied)
    monkeypatch.setattr(S3, "download", denied)
    for age in (300, 300, 200):
        nights.put("a.wav", "first", age=age)
        assert nights.command(output=output)["a.wav"].warnings == []
    nights.put("a.wav", "second")
    assert_kept(nights.command(output=output)["a.wav"], "a.wav.txt")


def test_a_batch_without_an_output_keeps_the_transcript_of_a_replaced_source(nights):
    for text in ("monday", "tuesday"):
        nights.put("a.wav", text)
        nights.plain_batch(output=None)
    assert (nights.stored(), nights.found("monday")) == (["monday", "tuesday"], [])


def test_deleting_the_job_from_before_a_move_leaves_the_transcript(nights):
    path = nights.put("a.wav", "said")
    [first] = nights.jobs(nights.plain_batch()).values()
    path.rename(nights.source / "b.wav")
    nights.plain_batch()
    Trash(nights.database, nights.storage).destroy(JobControl(nights.database).delete(first.job_id))
    assert (nights.found("said"), nights.stored()) == ([("b.wav", "said")], ["said"])


def test_a_redo_follows_a_rename_after_many_jobs_and_when_the_old_name_is_taken(nights):
    path = nights.put("z.wav", "said")
    for _ in range(21):
        nights.plain_batch()
    path = path.rename(nights.source / "b.wav")
    nights.command(model=MODELS[1], redo=True)
    path.rename(nights.source / "a.wav")
    nights.put("b.wav", "the next recording")
    nights.command()
    assert nights.read("a.wav.txt") == "SAID"


def test_a_default_model_does_not_replace_a_text_whose_result_is_lost(nights):
    nights.put("a.wav", "said")
    nights.plain_batch(options={"model": MODELS[1]})
    (nights.output / "a.wav.json").unlink()
    Trash(nights.database, nights.storage).expire(-1)
    assert_kept(nights.command()["a.wav"], "a.wav.txt")
    assert nights.read("a.wav.txt") == "SAID"


def test_a_retry_yields_to_a_later_run_that_needed_no_model(nights):
    nights.put("a.wav", "said")
    nights.plain_batch(options={"model": MODELS[1]})
    nights.faults["said"] = ErrorCode.INVALID_OPTIONS
    failed = nights.plain_batch(options={"model": MODELS[0]})
    del nights.faults["said"]
    nights.plain_batch(options={"model": MODELS[1]})
    Batches(nights.database).retry(failed.id, nights.settings.allowed_roots)
    nights.finish(failed.id)
    assert nights.read("a.wav.txt") == "SAID"


@pytest.mark.parametrize("remedy", ["overwrite", "overwrite later", "move away"])
def test_each_remedy_for_an_edited_json_gives_the_model_s_text(nights, remedy):
    nights.put("a.wav", "wrong")
    nights.command()
    (path := nights.output / "a.wav.json").write_text(path.read_text().replace("wrong", "right"))
    nights = nights.new_home()
    if remedy != "overwrite":
        nights.command()
    if remedy == "move away":
        path.unlink()
    assert nights.command(overwrite=remedy != "move away")["a.wav"].warnings == []
    assert json.loads(path.read_text())["text"] == "wrong"


def test_an_output_that_was_away_for_a_run_still_follows(nights):
    nights.put("a.wav", "first")
    nights.command(formats=["srt"])
    away = (nights.output / "a.wav.srt").rename(nights.folder / "away")
    nights.put("a.wav", "first", age=100)
    nights.command()
    away.rename(nights.output / "a.wav.srt")
    nights.put("a.wav", "second")
    nights.command()
    assert "second" in nights.read("a.wav.srt")
