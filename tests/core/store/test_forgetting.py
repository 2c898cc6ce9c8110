import shutil

import pytest
from sqlalchemy import select

from speechmill.errors import ErrorCode, JobError
from speechmill.places.local import FileSink
from speechmill.places.places import Places
from speechmill.store.results.trash import Trash
from speechmill.store.tables import metadata
from tests.nights import MODELS, told


def test_nothing_is_left_of_a_forgotten_file(nights):
    nights.put("other.wav", "harmless")
    secret = nights.put("Zebulon/a.wav", "quixotic")
    nights.put("Zebulon/bad.wav", "junk")
    nights.put("zebulon-2/b.wav", "neighbour")
    nights.schedule()
    nights.night()
    nights.command(model=MODELS[1])
    nights.put("Zebulon/a.wav", "quixotic|xylophone")
    nights.command()

    plan = nights.forget(secret.parent, remove=False)
    assert (plan.removed, plan.files, plan.transcripts) == (False, 2, 1)
    assert nights.found("xylophone")
    assert nights.forget(secret.parent) == plan.model_copy(update={"removed": True})
    with nights.database.read() as connection:
        rows = [repr(connection.execute(select(t)).all()).encode() for t in metadata.sorted_tables]
    stored = [*nights.settings.home.rglob("*.json"), *nights.folder.glob("jobs.db*")]
    for data in rows + [path.read_bytes() for path in stored]:
        assert [
            word for word in (b"quixotic", b"QUIXOTIC", b"xylophone", b"Zebulon") if word in data
        ] == []
    assert len(nights.found("harmless") + nights.found("neighbour")) == 2
    assert (secret.exists(), nights.read("Zebulon/a.wav.txt")) == (True, "quixotic\nxylophone")
    assert nights.forget(secret.parent).files == 0


def test_outputs_go_only_if_they_are_unchanged(nights):
    path = nights.put("a.wav", "said")
    nights.command(formats=["txt", "srt"])
    (nights.output / "a.wav.txt").write_text("corrected")
    plan = nights.forget(path, outputs=True, remove=False)
    assert (plan.outputs, plan.outputs_kept) == (2, [str(nights.output / "a.wav.txt")])
    assert len(list(nights.output.iterdir())) == 3
    nights.forget(path, outputs=True)
    assert [path.name for path in nights.output.iterdir()] == ["a.wav.txt"]


@pytest.mark.parametrize(("name", "left"), [("new.wav", []), ("old.wav", ["new.wav"])])
def test_a_recording_that_moved(nights, name, left):
    old = nights.put("old.wav", "said")
    nights.command()
    old.rename(nights.source / "new.wav")
    nights.command()
    nights.forget(nights.source / name, outputs=True)
    assert [source for source, _ in nights.found("said")] == left
    assert [path.stem for path in nights.output.glob("*.txt")] == left
    assert len(nights.stored()) == len(left)


def test_a_copy_that_is_not_named_keeps_its_transcript(nights):
    shutil.copy2(path := nights.put("a.wav", "same"), nights.source / "b.wav")
    nights.schedule()
    nights.night()
    assert nights.forget(path).transcripts == 0
    assert nights.found("same") == [("b.wav", "same")]
    assert told(nights.night()) == {"succeeded": 1, "reused": 1, "unchanged": 1}


def test_a_job_that_is_forgotten_while_it_runs_leaves_nothing(nights):
    path = nights.put("a.wav", "said")
    nights.meanwhile["said"] = lambda: nights.forget(path)
    assert nights.plain_batch().summary.new == 0
    assert (nights.stored(), nights.output.exists()) == ([], False)


def test_what_a_killed_job_had_written_goes_too(nights, monkeypatch):
    def killed(sink, expected=None):
        if sink._path.name == "a.wav.json":
            raise KeyboardInterrupt
        commit(sink, expected)

    path, commit = nights.put("a.wav", "said"), FileSink.commit
    monkeypatch.setattr(FileSink, "commit", killed)
    monkeypatch.setattr(FileSink, "abort", lambda _sink: None)
    with pytest.raises(KeyboardInterrupt):
        nights.command()
    assert len(list(nights.output.iterdir())) == 2
    nights.forget(path, outputs=True)
    assert (list(nights.output.iterdir()), nights.stored()) == ([], [])


def test_outputs_under_an_old_name_go_after_their_jobs_have_expired(nights):
    path = nights.put("old.wav", "said")
    nights.plain_batch()
    path = path.rename(nights.source / "new.wav")
    nights.plain_batch()
    Trash(nights.database, nights.storage).expire(-1)
    assert nights.forget(path, outputs=True).outputs == 4
    assert list(nights.output.iterdir()) == []


def test_outputs_that_cannot_be_deleted_stop_it_until_they_can(nights, monkeypatch):
    def denied(*_arguments):
        raise JobError(ErrorCode.PERMISSION_DENIED, "read only")

    path = nights.put("a.wav", "said")
    nights.command()
    monkeypatch.setattr(Places, "delete", denied)
    with pytest.raises(JobError, match="read only"):
        nights.forget(path, outputs=True)
    monkeypatch.undo()
    assert nights.forget(path, outputs=True).outputs == 2
