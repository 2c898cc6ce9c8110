import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from speechmill.store.errors import ConflictError
from speechmill.store.job_control import JobControl
from speechmill.store.results.stale_outputs import StaleOutputs
from speechmill.store.results.trash import Trash
from speechmill.transcript.segments import spoken_by, with_segments
from tests.nights import TextModel

CARD = "4532 0151 1283 0366"


def corrected(nights, **flags):
    """A command's file, whose first line a person has corrected. Returns the job's id."""
    nights.put("a.wav", "Mister Kilter|is here")
    nights.command(formats=["txt", "srt"], **flags)
    [hit] = nights.hits("kilter")
    nights.correct(hit.job_id, segments=[{"index": 0, "text": "Mister Quilter"}])
    return hit.job_id


def test_a_correction_reaches_the_index_and_the_outputs_but_not_an_edited_one(nights):
    job_id = corrected(nights)
    assert (nights.read("a.wav.txt"), nights.found("kilter")) == ("Mister Quilter\nis here", [])
    (nights.output / "a.wav.txt").write_text("mine")
    nights.correct(
        job_id, segments=[{"index": 1, "text": "", "speaker": "A"}], speakers={"A": "Jo"}
    )
    assert (nights.read("a.wav.txt"), "here" in nights.read("a.wav.srt")) == ("mine", False)
    assert json.loads(nights.read("a.wav.json"))["version"] == 3
    assert nights.reader.job(job_id).kept == ["txt"]
    assert nights.correct(job_id, restore=1).text == "Mister Kilter is here"
    assert nights.correct(job_id, restore=2).version == 5
    assert nights.stored() == ["Mister Kilter is here", "Mister Quilter is here"]
    assert nights.found("quilter") == [("a.wav", "Mister Quilter")]


def test_it_outlasts_other_runs_a_move_and_a_lost_home_until_it_is_given_up(nights):
    corrected(nights)
    for flags in ({"model": "b/model"}, {"redo": True}, {"prompt": "x", "overwrite": True}):
        nights.command(**flags)
    (nights.source / "a.wav").rename(nights.source / "b.wav")
    nights.command()
    nights.command(output=nights.folder / "elsewhere", redo=True)
    assert nights.found("mister") == [("b.wav", "Mister Quilter")]
    nights.new_home().command(redo=True, formats=["txt", "vtt"])
    assert "Quilter" in nights.read("b.wav.vtt")
    assert len(nights.heard) == 2
    nights.command(redo=True, overwrite=True)
    assert "Kilter" in nights.read("b.wav.txt")
    assert nights.found("mister") == [("b.wav", "Mister Kilter")]


def test_it_outlasts_retention_and_goes_with_its_job_or_its_source(nights):
    paths = [nights.put(f"{name}.wav", f"word {name}") for name in "abc"]
    nights.plain_batch()
    first, second, _ = sorted(nights.hits("word"), key=lambda hit: hit.text)
    for hit in (first, second):
        nights.correct(hit.job_id, segments=[{"index": 0, "text": "word mended"}])
    (trash := Trash(nights.database, nights.storage)).expire(-1)
    assert sorted(nights.found("word")) == [("a.wav", "word mended"), ("b.wav", "word mended")]
    assert nights.correct(first.job_id, restore=1).text == "word a"
    JobControl(nights.database).delete(first.job_id)
    nights.forget(paths[1])
    trash.empty()
    assert nights.stored() == []


def test_a_source_with_other_bytes_does_not_cost_the_corrections(nights):
    job_id = corrected(nights)
    nights.put("a.wav", "Mister Kilter|is here, with a new tag")
    assert nights.command()["a.wav"].warnings == ["output_kept"]
    assert "Quilter" in nights.read("a.wav.txt")
    assert nights.correct(job_id).text == "Mister Quilter is here"


def test_of_editors_who_save_at_once_one_wins(nights):
    job_id = corrected(nights)

    def save(number):
        try:
            return nights.correct(job_id, version=2, segments=[{"index": 1, "text": f"n{number}"}])
        except ConflictError:
            return None

    with ThreadPoolExecutor(4) as pool:
        [won] = filter(None, pool.map(save, range(8)))
    assert nights.read("a.wav.txt").split() == won.text.split()
    assert len(nights.stored()) == 2


def test_outputs_that_the_api_could_not_write_are_written_by_a_worker(nights, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(StaleOutputs, "refresh", lambda *_: None)
        corrected(nights)
    assert "Kilter" in nights.read("a.wav.txt")
    StaleOutputs(nights.database, nights.storage, is_worker=True).refresh()
    assert "Quilter" in nights.read("a.wav.txt")
    assert nights.command()["a.wav"].warnings == []


@pytest.mark.parametrize("is_finished", [False, True])
def test_redaction_leaves_the_card_nowhere_and_later_runs_keep_it_so(nights, is_finished):
    nights.put("a.wav", f"Mister Kilter|my card is {CARD}")
    if is_finished:
        nights.plain_batch(output=None, options={"prompt": "another way"})
        nights.command(formats=["txt", "srt", "tsv"])
        job_id = nights.hits("kilter")[0].job_id
        nights.correct(job_id, segments=[{"index": 0, "text": "Mister Quilter"}])
        nights.correct(job_id, segments=[{"index": 1, "text": f"the card is {CARD}"}])
    nights.command(redact=["cards"])
    assert len(nights.heard) == 1 + is_finished
    nights.command(model="b/model")
    job_id = nights.hits("card")[0].job_id
    typed = nights.correct(job_id, segments=[{"index": 0, "text": f"Again: {CARD}"}])
    assert typed.segments[0].text == "Again: [card]"
    assert nights.correct(job_id, restore=1).text.lower() == "mister kilter my card is [card]"
    assert nights.found("1283") == []
    files = [p for p in nights.folder.rglob("*") if p.is_file() and p.parent != nights.source]
    assert [p.name for p in files if b"0151 1283" in p.read_bytes()] == []
    with nights.database.read() as connection:
        assert "0151" not in str(connection.exec_driver_sql("SELECT change FROM versions").all())
    nights.command(redo=True, overwrite=True)
    assert CARD in nights.read("a.wav.txt")


@pytest.fixture
def _two_voices(monkeypatch):
    def label(_self, _job, made, *_):
        said = [spoken_by(each, "AB"[n % 2]) for n, each in enumerate(made.segments)]
        return with_segments(made, said, {})

    monkeypatch.setattr(TextModel, "label", label, raising=False)


def mend(nights, text="Mister Quilter", index=0, **change):
    job_id = nights.hits("mister")[0].job_id
    return nights.correct(job_id, segments=[{"index": index, "text": text, **change}])


def holders(nights, text):
    files = (p for p in nights.folder.rglob("*") if p.is_file() and p.parent != nights.source)
    return [path.name for path in files if text.encode() in path.read_bytes()]


def test_a_correction_made_while_another_model_reads_the_file_stands(nights):
    nights.put("a.wav", text := "Mister Kilter|is here")
    nights.plain_batch()
    nights.meanwhile[text] = lambda: mend(nights)
    batch = nights.plain_batch(options={"model": "b/model"})
    nights.bury()  # its attempt could not commit
    nights.finish(batch.id)
    assert json.loads(nights.read("a.wav.json"))["text"] == "Mister Quilter is here"


def test_redo_spares_a_correction_that_has_not_reached_the_outputs(nights):
    nights.put("a.wav", "Mister Kilter|is here")
    nights.command()
    for path in nights.output.iterdir():
        path.unlink()
    mend(nights)
    nights.command(redo=True)
    assert nights.read("a.wav.txt") == "Mister Quilter\nis here"


def test_giving_up_a_correction_for_one_copy_leaves_it_to_the_other(nights):
    paths = [nights.put(name, "Mister Kilter") for name in ("a.wav", "b.wav")]
    nights.command()
    mend(nights)
    nights.command(source=paths[0], redo=True, overwrite=True)
    assert nights.found("quilter") == [("b.wav", "Mister Quilter")]


@pytest.mark.usefixtures("_two_voices")
def test_speakers_keep_those_that_a_person_gave_and_a_new_folder_gets_the_correction(nights):
    nights.put("a.wav", "Mister Kilter|is here|now")
    nights.command()
    mend(nights, "Mister Kilter", speaker="B")
    nights.command(speakers=True)
    assert [s["speaker"] for s in json.loads(nights.read("a.wav.json"))["segments"]] == [*"BAB"]
    nights.put("a.wav", "Mister Kilter|is gone")
    nights.command(speakers=True, redo=True, overwrite=True)
    nights.command(output=nights.folder / "first", speakers=True, model="b/model")
    mend(nights)
    nights.command(output=nights.folder / "second", model="b/model")
    assert "Quilter" in (nights.folder / "second/a.wav.txt").read_text()


def test_redaction_holds_for_the_recording_in_every_folder_and_after_a_retag(nights):
    nights.put("a.wav", f"hello|my card is {CARD}")
    nights.command()
    nights.command(output=nights.folder / "second", redact=["cards"])
    assert holders(nights, CARD) == []
    nights.command(output=nights.folder / "third", model="b/model")
    nights.put("a.wav", f"hello again|my card is {CARD}")
    nights.command()
    assert (holders(nights, CARD), nights.found("1283")) == ([], [])


def test_a_transcript_that_cannot_be_redacted_gives_way_to_one_that_can(nights, monkeypatch):
    def mistaking(self, job, asked, file, run=TextModel.run):
        made = run(self, job, asked, file)
        made.segments[0].language = asked.options.language or "cy"
        return made

    monkeypatch.setattr(TextModel, "run", mistaking)
    nights.put("a.wav", f"hello|my card is {CARD}")
    nights.command()
    assert nights.command(redact=["cards"])["a.wav"].error.code == "not_redactable"
    assert nights.command(redact=["cards"], language="en")["a.wav"].state == "succeeded"
    assert holders(nights, CARD) == []


def test_a_span_that_one_version_has_is_taken_out_of_all(nights):
    nights.put("a.wav", f"Mister Kilter|it is {CARD}|{'so ' * 200}|and 9876 Steve 543")
    nights.command()
    mend(nights, "it is XXXX", 1)
    nights.command(redact=["cards"])
    assert len(mend(nights).redactions) == 1  # so its sound is silenced
    assert mend(nights, "it is 0151", 1).segments[1].text == "it is [card]"
    assert len(holders(nights, "9876")) > 0
    mend(nights, "and [card]", 3)
    assert not any("9876" in text for text in nights.stored())
