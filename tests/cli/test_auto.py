"""The default model, through the real command."""

import shutil

import pytest

from harness.media import EXAMPLES, SPOKEN, word_errors
from speechmill_models.checkpoints import sources
from speechmill_worker.catalog.auto import MARKER, MEMBERS, PARAKEET, SMALL, TINY, folder_of

OFFLINE = {"HF_HUB_OFFLINE": "1"}


def copy_of_auto(folder, *members):
    folder.mkdir()
    (folder / MARKER).write_text("{}")
    for name in members:
        (folder / folder_of(name)).symlink_to(sources.find(name).folder)
    return folder


def test_files_that_another_model_finished_stand_and_need_no_download(command, tmp_path):
    command(EXAMPLES / "welcome.mp3", "-o", "out")
    bare = OFFLINE | {"HF_HOME": str(tmp_path / "empty")}
    del command.environment["SPEECHMILL_MODEL"]
    for flags in ([], ["--model", "AUTO"]):
        printed = command(EXAMPLES / "welcome.mp3", "-o", "out", *flags, environment=bare)
        assert "1 succeeded (1 done already)" in printed
    assert command.json("out/welcome.mp3.json")["segments"][0]["model"] == TINY
    printed = command(EXAMPLES / "voicemail.opus", "-o", "out", "--dry-run", environment=bare)
    assert "with auto, after downloading the models that they need" in printed
    printed = command(EXAMPLES / "voicemail.opus", "-o", "out", status=2, environment=bare)
    assert f"model '{TINY}' is not a folder here and could not be downloaded" in printed


def test_a_file_whose_model_cannot_be_had_fails_by_name_and_is_tried_again(command, tmp_path):
    copy = copy_of_auto(tmp_path / "auto", TINY)
    given = EXAMPLES / "welcome.mp3", "-o", "out", "--model", copy
    printed = command(*given, status=1, environment=OFFLINE)
    assert folder_of(PARAKEET) in printed
    assert "(model_unavailable)" in printed
    (copy / folder_of(SMALL)).symlink_to(sources.find(TINY).folder)
    command(*given, "--prompt", "Archive.", environment=OFFLINE)
    assert word_errors(SPOKEN["welcome.mp3"], command.json("out/welcome.mp3.json")["text"]) < 0.2


def test_whisper_takes_a_long_vocabulary_once(command, tmp_path):
    terms = ["Archyve", *(f"Qzx{number}" for number in range(9000))]
    (tmp_path / "terms.txt").write_text("\n".join([*terms, "recorded"]))
    given = EXAMPLES / "welcome.mp3", "-o", "out", "--vocabulary", "terms.txt"
    command(*given)
    transcript = command.json("out/welcome.mp3.json")
    assert "Every recording in this folder" in transcript["text"]
    assert transcript["provenance"]["options"]["vocabulary"][0].startswith("9002 terms with")
    (tmp_path / "terms.txt").write_text(", ".join(["recorded", *reversed(terms)]))
    assert "1 done already" in command(*given)


@pytest.mark.slow
def test_english_needs_only_the_detector_and_parakeet_which_heeds_a_vocabulary(command, tmp_path):
    copy = copy_of_auto(tmp_path / "copy", TINY, PARAKEET)
    (tmp_path / "terms.txt").write_text("supply boat forgot\nLighthorse Keepsake\n")
    given = EXAMPLES, "-o", "out", "--model", copy, "--vocabulary", "terms.txt"
    command(*given, environment=OFFLINE)
    for name, text in SPOKEN.items():
        transcript = command.json(f"out/{name}.json")
        assert word_errors(text, transcript["text"]) < 0.05
        models = {each["model"] for each in (transcript["provenance"], *transcript["segments"])}
        assert (models, transcript["language"]) == ({str(copy / folder_of(PARAKEET))}, "en")
    assert "boat forgot to" in command.json("out/talks/lighthouse.m4a.json")["text"]
    assert "3 done already" in command(*given, environment=OFFLINE)


def test_pulling_auto_copies_every_member_and_then_its_marker(command, tmp_path, small_parakeet):
    source = copy_of_auto(tmp_path / "source")
    for name in MEMBERS:
        shutil.copytree(small_parakeet.folder, source / folder_of(name))
    assert "To use them, give --model" in command("pull", source, "--to", "usb", name="models")
    assert {path.name for path in (tmp_path / "usb").iterdir()} == {
        MARKER,
        *map(folder_of, MEMBERS),
    }
    (tmp_path / "usb" / folder_of(SMALL) / "tokenizer.json").unlink()
    printed = command("check", "usb", name="models", status=1)
    assert "is complete: Parakeet" in printed
    assert "Missing: tokenizer.json" in printed
