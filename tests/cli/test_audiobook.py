"""A book through the real command, with real voices. Other programs' libraries read the files."""

import io
import shutil

import av
import numpy as np
import pytest
from mutagen.id3 import ID3
from mutagen.mp4 import MP4

from harness.books import epub, picture
from harness.media import word_errors
from tests.cli.sounds import RATE, samples_of

TITLES = ["Oh/Ah: 50% <Café>", "../Two"]


def book(second="Siobhan sees six ships.", titles=TITLES, **how):
    pages = {
        "a": f"<h1>Oh!</h1><p>The ferry leaves at noon. {second}</p>",
        "b": "<p>It is late.</p>",
    }
    contents = zip(pages, (title.replace("<", "&lt;") for title in titles), strict=True)
    return epub(pages, contents, **{"cover": picture()} | how)


def test_chapters_and_tags_are_in_the_json_the_m4b_and_the_mp3(console):
    console.write("in/b.epub", book())
    console.write("in/odd.epub", book(cover=b"<svg/>", language="fr-CA"))
    console.run("synthesize", "in", "-o", "out", "--format", "m4b,mp3,wav")
    made, audio = (
        console.json("out/b.epub.json"),
        samples_of(console.read("out/b.epub.wav"), "wav")[0],
    )
    starts = [0, made["segments"][-1]["start"]]
    assert [tuple(chapter.values()) for chapter in made["chapters"]] == list(
        zip(TITLES, starts, [starts[1], made["duration"]], strict=True)
    )
    assert (made["warnings"], starts[1] - made["segments"][-2]["end"]) == ([], pytest.approx(2))
    codes = [warning["code"] for warning in console.json("out/odd.epub.json")["warnings"]]
    assert codes == ["no_cover", "other_language"]

    m4b, mp3 = MP4(console.folder / "out/b.epub.m4b"), ID3(console.folder / "out/b.epub.mp3")
    named = "The Ferry & Café", "A. Writer", picture()
    assert (m4b["©nam"][0], m4b["©ART"][0], bytes(m4b["covr"][0])) == named
    assert (mp3["TIT2"].text[0], mp3["TPE1"].text[0], mp3.getall("APIC")[0].data) == named
    assert [(c.title, round(c.start, 3)) for c in m4b.chapters] == list(
        zip(TITLES, starts, strict=True)
    )
    listed = [(str(c.sub_frames["TIT2"]), c.start_time / 1000) for c in mp3.getall("CHAP")]
    assert listed == list(zip(TITLES, starts, strict=True))
    with av.open(io.BytesIO(console.read("out/b.epub.m4b"))) as file:
        assert sum(f.samples for f in file.decode(audio=0)) == pytest.approx(len(audio), abs=1024)

    levels = []
    for segment in made["segments"]:
        spoken = audio[round(segment["start"] * RATE) : round(segment["end"] * RATE)]
        powers = np.square(spoken[: len(spoken) // 256 * 256].reshape(-1, 256)).mean(axis=1)
        levels.append(10 * np.log10(powers[powers > 1e-3].mean()))
    assert np.ptp(levels) < 1.5
    assert np.abs(audio).max() < 10 ** (-3 / 20)


def test_only_what_changed_is_spoken_again(console):
    def tokens(*flags, output="out", **settings):
        console.run("synthesize", "b.epub", "-o", output, *flags, **settings)
        return console.json(f"{output}/b.epub.json")["usage"]["prompt_tokens"]

    console.write("b.epub", book())
    whole = tokens()
    console.write("b.epub", book("Siobhan sees ten."))
    console.write("alone/b.epub", "Siobhan sees ten.")
    console.run("synthesize", "alone/b.epub", "-o", "alone")
    assert tokens() == console.json("alone/b.epub.json")["usage"]["prompt_tokens"] < whole / 2
    assert tokens(output="fresh", home=console.folder / "other") > whole * 0.8
    assert console.read("out/b.epub.wav") == console.read("fresh/b.epub.wav")

    console.write("names.csv", "Siobhan,shiv-AWN\n" + "".join(f"n{n},x\n" for n in range(200)))
    assert 0 < tokens("--lexicon", "names.csv") < whole / 2
    changed = console.json("out/b.epub.json")["segments"][2]
    assert (changed["text"], changed["spoken"]) == ("Siobhan sees ten.", "Shiv-awn sees ten.")
    assert "1 done already" in console.run(
        "synthesize", "b.epub", "-o", "out", "--lexicon", "names.csv"
    )
    assert tokens("--seed", "1") > whole * 0.8
    assert tokens("--seed", "1", "--redo") > whole * 0.8


def test_a_file_for_each_chapter_follows_the_book_and_spares_edits(console):
    def listed():
        return sorted(path.name for path in (console.folder / "in/b.epub.chapters").iterdir())

    call = "synthesize", "in", "-o", "in", "--format", "flac", "--split-chapters"
    console.write("in/b.epub", book())
    console.run("synthesize", "in", "-o", "whole")
    assert "1 file needed no model" in console.run(*call)
    assert listed() == ["01 Oh Ah 50 Café.flac", "02 Two.flac"]
    lines = [
        line for line in console.read("in/b.epub.flac.m3u").decode().splitlines() if line[0] != "#"
    ]
    parts = [samples_of(console.read(f"in/{line}"), "flac")[0] for line in lines]
    assert (np.concatenate(parts) == samples_of(console.read("whole/b.epub.wav"), "wav")[0]).all()
    assert "(1 done already), 0 failed, 0 skipped" in console.run(*call)
    (console.folder / "in" / lines[0]).unlink()
    console.run(*call)
    assert len(listed()) == 2

    console.write("in/b.epub.chapters/02 Two.flac", b"mastered")
    console.write("in/b.epub", book(titles=["One", "Two"]))
    assert "Kept: in/b.epub.chapters/02 Two.flac" in console.run(*call, home=console.folder / "new")
    assert listed() == ["01 One.flac", "02 Two.flac"]
    assert console.read("in/b.epub.chapters/02 Two.flac") == b"mastered"
    console.run("forget", "in/b.epub", "--outputs", "--yes", home=console.folder / "new")
    assert listed() == ["02 Two.flac"]
    console.write("in/c.md", "# One\n\nYes.")
    console.run("synthesize", "in/c.md", *call[2:])
    assert (console.folder / "in/c.md.chapters/01 One.flac").exists()
    console.run("forget", "in/c.md", "--outputs", "--yes")
    assert [path.name for path in console.folder.glob("in/c.*")] == ["c.md"]


def test_subtitles_have_the_text_without_its_marks(console):
    console.write("a.md", "# One\n\nIt *sank*[^1] near [Rye](http://a.example) in 1848.³")
    console.run("synthesize", "a.md", "-o", "out", "--format", "srt")
    lines = [
        cue.split("\n", 2)[2] for cue in console.read("out/a.md.srt").decode().split("\n\n")[:-1]
    ]
    assert lines == ["One", "It sank near Rye in 1848."]
    assert console.json("out/a.md.json")["segments"][0]["text"] == "# One"


def test_voices_are_listed_with_their_languages(console):
    console.module = "tests.cli.offline"
    rows = [line.split() for line in console.run("voices").splitlines()]
    assert ["bf_emma", "kokoro", "en", "GB"] in rows
    assert ["en_US-john-medium", "piper", "en", "US"] in rows
    assert console.run("voices", "--model", "kokoro", "--language", "fr", "--json").count("\n") == 1


def test_kokoro_speaks_from_the_hubs_cache_and_is_understood(console, kokoro, tiny):
    cache = console.folder / "hub/models--onnx-community--Kokoro-82M-v1.0-ONNX"
    shutil.copytree(kokoro, cache / "snapshots" / ("0" * 40), symlinks=True)
    console.write(cache / "refs/main", "0" * 40)
    console.environment |= {"HF_HUB_CACHE": str(cache.parent), "HF_HUB_OFFLINE": "1"}
    console.write("a.txt", text := "The train leaves in the morning. Please bring your ticket.")
    flags = "--voice", "am_michael", "--verify"
    console.run("synthesize", "a.txt", "-o", "out", *flags, model=str(tiny.folder))
    made = console.json("out/a.txt.json")
    assert (made["provenance"]["model"], made["warnings"]) == ("kokoro", [])
    assert word_errors(text, " ".join(s["heard"] for s in made["segments"])) < 0.15
    call = "synthesize", "a.txt", "-o", "out", "--model", "kokoro", "--voice"
    assert "af_heart, af_jessica" in console.run(*call, "nobody", status=2)
    assert "not one of Kokoro's" in console.run(*call, "./a.txt", status=2)
    console.run("models", "pull", "kokoro", "--to", "copy")
    assert "bf_emma" in console.run("voices", "--model", "copy")
    (console.folder / "copy/onnx/model.onnx").write_bytes(b"cut")
    assert "Not usable" in console.run("models", "check", "copy", status=1)
