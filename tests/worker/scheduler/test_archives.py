"""Archives as they really are: recycle bins, long names, players' names and Excel's lists."""

import os

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechmill import locations
from speechmill.errors import UsageError
from speechmill.naming import destination_of, with_language
from tests.nights import TextModel


def written(nights):
    return sorted(path.name for path in nights.output.iterdir())


def test_systems_own_folders_are_left_out_and_counted_unless_they_are_named(nights, capsys):
    for name in ("a", "$RECYCLE.BIN/b", "x/@eaDir/c", ".Trash-1000/d", "__MACOSX/e", "trash/f"):
        nights.put(f"{name}.wav")
    nights.put("unknown.rec")
    nights.command()
    assert sorted(nights.heard) == ["a.wav", "trash/f.wav"]
    printed = capsys.readouterr().out
    assert "4 left out" in printed
    assert "unknown.rec" in printed
    assert nights.command(source=nights.source / "$RECYCLE.BIN")["b.wav"].state == "succeeded"


def test_a_name_that_leaves_no_room_for_an_extension_is_shortened(nights):
    names = ["é" * 125 + f"{last}.wav" for last in "ab"]
    for name in names:
        nights.put(name)
    outputs = [nights.command()[name].output for name in names]
    assert [nights.read(f"{output}.txt") for output in outputs] == names
    assert len(nights.heard) == 2


@given(
    st.text("aé漢.", min_size=1, max_size=300),
    st.sampled_from([None, "{stem}.{language}", "{name} {stem}"]),
)
def test_every_name_fits_on_a_disk(name, template):
    place = with_language(destination_of("file:///out", f"{name}/{name}", template), "yue")
    assert all(len(os.fsencode(part)) <= 255 for part in locations.to_path(f"{place}.json").parts)


def test_a_template_names_outputs_for_players_and_a_second_source_conflicts(nights, monkeypatch):
    flags = {"name": "{stem}.{language}", "formats": ["srt"]}
    nights.put("Film.mkv")
    for _ in range(2):
        assert nights.command(**flags)["Film.mkv"].output == str(nights.output / "Film.en")
    assert (written(nights), len(nights.heard)) == (["Film.en.json", "Film.en.srt"], 1)
    other = nights.put("Film.mp4")
    for overwrite in (False, True):
        failed = nights.command(overwrite=overwrite, **flags)["Film.mp4"]
        assert failed.error.code == "output_conflict"
    other.unlink()

    nights.correct(nights.hits("film")[0].job_id, segments=[{"index": 0, "text": "Mended"}])
    assert "Mended" in nights.read("Film.en.srt")
    run = TextModel.run
    monkeypatch.setattr(TextModel, "run", lambda *a: run(*a).model_copy(update={"language": "de"}))
    nights.command(redo=True, overwrite=True, **flags)
    assert written(nights) == ["Film.de.json", "Film.de.srt"]
    nights.forget(nights.source, outputs=True)
    assert written(nights) == []


def test_named_outputs_beside_their_source_stand_without_a_home_and_for_each_track(
    nights, monkeypatch
):
    flags = {"name": "{stem}.{language}", "output": nights.source}
    nights.put("Film.mkv", "my card is 4532 0151 1283 0366")
    nights.command(redact=["cards"], **flags)
    assert list(nights.new_home().command(**flags)) == ["Film.mkv"]
    run = TextModel.run
    monkeypatch.setattr(TextModel, "run", lambda *a: run(*a).model_copy(update={"language": "de"}))
    nights.command(tracks="de", **flags)
    texts = {path.name: path.read_text() for path in nights.source.glob("*.txt")}
    assert texts == dict.fromkeys(["Film.en.txt", "Film.de.txt"], "my card is [card]\n")
    assert len(nights.heard) == 2


@pytest.mark.parametrize("template", ["{language}", "{stem}/x", "{nom}.{stem}"])
def test_a_wrong_template_is_refused(nights, template):
    with pytest.raises(ValueError, match="name"):
        nights.command(name=template)


def workbook(path, **sheets):
    (book := openpyxl.Workbook()).remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return str(path)


def test_a_workbook_and_excels_plain_csv_give_the_same_jobs(nights):
    for name in ("sub/cafe\u0301, 1.wav", "sub/in/b.wav"):
        nights.put(name)
    rows = [["Tapes"], [], ["File", "Language", "Box"]]
    rows += [["sub\\café, 1.wav", "ger", 7], ["sub\\in/b.wav", "pt_BR", 8]]
    book = workbook(nights.source / "list.xlsx", Notes=[["Nothing here"]], List=rows)
    (plain := nights.source / "list.csv").write_bytes(
        "\r\n".join(";".join(map(str, row)) for row in rows).encode("cp1252")
    )
    with pytest.raises(UsageError, match=r"near \".*caf.*--encoding"):
        nights.command(manifest=str(plain))
    for flags in ({"manifest": book}, {"manifest": str(plain), "options": {"encoding": "cp1252"}}):
        batch = nights.plain_batch(output=None, **flags)
        jobs = nights.reader.batch_jobs(batch.id, None, -1, 10)
        assert [(job.state, job.options["language"], job.metadata) for job in jobs] == [
            ("succeeded", "de", {"Box": "7"}),
            ("succeeded", "pt", {"Box": "8"}),
        ]


def test_a_workbook_that_is_ambiguous_broken_or_vast_is_refused(nights):
    two = workbook(nights.source / "two.xlsx", One=[["a.wav"]], Two=[["b.wav"]])
    book = openpyxl.load_workbook(workbook(vast := nights.source / "vast.xlsx", One=[["a.wav"]]))
    book.active["XFD1048576"] = 1
    book.save(vast)
    (broken := nights.source / "cut.xlsx").write_bytes(vast.read_bytes()[:500])
    for path, said in (two, '"One" and "Two"'), (vast, "workbook"), (broken, "cannot be read"):
        with pytest.raises(UsageError, match=said):
            nights.command(manifest=str(path))
