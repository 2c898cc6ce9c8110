import re

import pytest
from playwright.sync_api import expect

from harness.media import encode, silence, tagged
from harness.waiting import wait_until
from tests.api.dashboard.conftest import (
    DROP,
    MARKUP,
    button,
    downloaded,
    fits_a_phone,
    recording,
    region,
    rewrite,
    submit,
)
from tests.service import WELCOME

COUNT = """() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const isDrawn = (block) => block.firstChild.checkVisibility({ contentVisibilityAuto: true });
  const drawn = all(".block").filter(isDrawn).flatMap((block) => [...block.children]);
  return [all(".line").length, drawn.length, all(".line [tabindex='0']").length];
}"""


def segment(start, end, text, language="en"):
    return {"start": start, "end": end, "text": text, "language": language, "confidence": 0.9}


def current(page):
    return page.locator(".line[aria-current] p")


def audio(page, name):
    return page.locator("audio").evaluate(f"audio => audio.{name}")


def plays_past(page, seconds):
    wait_until(lambda: audio(page, "currentTime") > seconds + 0.1, 30)


def test_a_dropped_file_becomes_a_transcript_that_can_be_downloaded_and_deleted(service, page):
    page.goto(service.url)
    expect(region(page, "Workers")).to_be_visible()
    page.evaluate(DROP, ["réunion 1.mp3", list(tagged(WELCOME, "dropped"))])
    expect(page.get_by_role("heading", level=1)).to_have_text("réunion 1.mp3")
    text = region(page, "Transcript").locator("p").first.inner_text()
    formats = {"Text": "txt", "SRT": "srt", "WebVTT": "vtt", "TSV": "tsv", "JSON": "json"}
    for label, ending in formats.items():
        name, content = downloaded(page, page.get_by_role("link", name=label, exact=True))
        assert name == f"réunion 1.mp3.{ending}"
        assert text in content.replace("\n", "")  # the stand-in says a word longer than a line
    job = page.url.rpartition("/")[2]
    button(page, "Delete").click()
    button(page, "Delete the job").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Single files")
    assert service.http.get(f"/v1/jobs/{job}").status_code == 404


def test_of_several_chosen_files_each_is_sent_or_refused_by_itself(service, page):
    page.goto(f"{service.url}/#/jobs")
    button(page, "Transcribe a file").click()
    files = {"huge.wav": bytes(2_000_001), "letter.mp3": b"Dear Ann"}
    chosen = [{"name": n, "mimeType": "", "buffer": b} for n, b in files.items()]
    page.get_by_label("Recordings").set_input_files(chosen)
    button(page, "Transcribe").click()
    expect(
        page.get_by_text("huge.wav was not uploaded. It is larger than 0.002 GB")
    ).to_be_visible()
    expect(page.get_by_role("row").filter(has_text="letter.mp3")).to_contain_text("not_audio")


def test_a_running_job_is_cancelled_and_retried_from_its_page(service, page, folder):
    job = submit(service, "jobs", recording(folder / "a.mp3"), wait=0, prompt="hold")
    page.goto(f"{service.url}/#/jobs/{job}")
    expect(page.get_by_text("Transcribing…")).to_be_visible()
    button(page, "Cancel").click()
    expect(page.get_by_text("This job was cancelled")).to_be_visible()
    (service.folder / "go").touch()
    button(page, "Retry").click()
    expect(region(page, "Transcript")).to_be_visible()
    (service.folder / "go").unlink()


def test_the_text_follows_a_recording_that_browsers_cannot_play(service, page, folder, lighthouse):
    job = submit(service, "jobs", encode(folder / "talk.aiff", lighthouse, "pcm_s16be"))
    skipped = [{"start": 10, "end": 20, "reason": "no_speech"}]
    arabic = "BBC هي هيئة الإذاعة البريطانية."
    change = {
        "duration": 40,
        "segments": [
            segment(0, 10, MARKUP),
            segment(20, 21, "灯台は川の河口にあります。", "ja"),
            segment(21, 30, arabic, "ar"),
            segment(30, 40, "The end."),
        ],
        "coverage": {"declared_seconds": 40, "transcribed_seconds": 30, "skipped": skipped},
        "warnings": [{"code": "low_confidence", "message": "unsure", "start": 30, "end": 40}],
    }
    rewrite(service, job, change)
    page.goto(f"{service.url}/#/jobs/{job}")
    lines = region(page, "Transcript").locator("p")
    expect(lines.first).to_have_text(MARKUP)
    expect(lines.nth(2)).to_have_css("direction", "rtl")
    expect(page.locator(".line.doubtful p")).to_have_text(["The end."])
    legend = ["Transcribed 30 s", "Skipped 10 s", "Doubtful 10 s"]
    expect(region(page, "Player").get_by_role("listitem")).to_have_text(legend)
    assert fits_a_phone(page)

    lines.nth(1).click()
    expect(current(page)).to_have_text(arabic)  # by playing on into it
    page.keyboard.press("Space")
    expect(button(page, "Play")).to_be_visible()
    assert 20 < audio(page, "currentTime") < 30

    strip = page.get_by_role("slider")
    width = strip.bounding_box()["width"]
    for kind, share in (("skipped", 0.25), ("doubtful", 0.75)):
        left = strip.locator(f".{kind}").bounding_box()["x"] - strip.bounding_box()["x"]
        assert abs(left - share * width) < 8
    strip.click(position={"x": width * 6.5 / 40, "y": 10})
    page.keyboard.press("ArrowLeft")
    expect(strip).to_have_attribute("aria-valuetext", "0:01 of 0:40")
    expect(current(page)).to_have_text(MARKUP)
    page.get_by_role("button", name="Unsure text").click()
    plays_past(page, 30)
    expect(current(page)).to_have_text("The end.")


def test_a_browser_that_cannot_decode_the_source_gets_it_as_wav(service, page, folder):
    job = submit(service, "jobs", recording(folder / "a.mp3"))
    # Chromium's `played` starts at 0 if Play comes before the metadata, though nothing there plays.
    page.add_init_script(
        "window.times = [];"
        "document.addEventListener('timeupdate', (e) => times.push(e.target.currentTime), true)"
    )
    page.route("**/audio?format=auto", lambda r: r.fulfill(body="?", content_type="audio/mpeg"))
    page.goto(f"{service.url}/#/jobs/{job}?t=3")
    button(page, "Play").click()
    plays_past(page, 3)
    assert audio(page, "src").endswith("format=wav")
    wait_until(lambda: page.evaluate("times.some((time) => time > 3)"))
    assert 2.9 < min(page.evaluate("times")) < 4


def test_the_text_stays_usable_while_the_recording_is_away(service, page, folder):
    job = submit(service, "jobs", path := recording(folder / "a.mp3"), prompt="say One.|Two.")
    moved = path.rename(folder / "moved.mp3")
    page.goto(f"{service.url}/#/jobs/{job}")
    player = region(page, "Player")
    expect(player).to_contain_text(re.compile("No audio: .*a.mp3 is gone"))
    expect(button(player, "Play")).to_be_disabled()
    page.get_by_text("Two.").click()
    expect(current(page)).to_have_text("Two.")
    path.write_bytes(WELCOME.read_bytes())
    button(player, "Try again").click()
    expect(player).to_contain_text("has changed since it was transcribed")
    moved.replace(path)
    button(player, "Try again").click()
    button(player, "Play").click()
    plays_past(page, 2.5)
    expect(player).not_to_contain_text("No audio")


def test_ten_thousand_segments_open_at_a_moment_and_few_are_laid_out(service, page, folder):
    job = submit(service, "jobs", path := encode(folder / "day.wav", silence(1.5)))
    segments = [
        segment(4 * n, 4 * n + 4, f"Line {n}." + " So on." * (n % 40)) for n in range(10**4)
    ]
    rewrite(service, job, {"segments": segments, "duration": 40_000})
    path.unlink()  # or the player would fall back to its true length
    page.goto(f"{service.url}/#/jobs/{job}?t=30000")
    expect(current(page)).to_have_text("Line 7500." + " So on." * 20)
    expect(current(page)).to_be_in_viewport(ratio=1)
    lines, drawn, tab_stops = page.evaluate(COUNT)
    assert (lines, tab_stops) == (10_000, 1)
    assert 0 < drawn < 500
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(current(page)).to_contain_text("Line 7501.")


def test_a_search_hit_is_marked_and_opens_at_its_moment(service, page, folder):
    said = f"say First this.|🦓 {MARKUP} Zèbra crossing"
    job = submit(service, "jobs", recording(folder / "zoo.mp3"), prompt=said, language="en")
    wait_until(lambda: service.http.get("/v1/search?q=zebra").json()["items"], 30)
    start = service.http.get(f"/v1/jobs/{job}/result").json()["segments"][1]["start"]
    page.goto(service.url)
    expect(region(page, "Workers")).to_be_visible()
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("zebra\n")
    expect(page.locator("mark")).to_have_text(["Zèbra"])
    assert fits_a_phone(page)
    page.get_by_role("link", name=MARKUP).click()
    expect(current(page)).to_contain_text("crossing")
    wait_until(lambda: abs(audio(page, "currentTime") - start) < 0.01, 30)

    page.go_back()
    expect(page.locator("mark")).to_have_count(1)
    page.get_by_label("Language").select_option("German")
    expect(page.get_by_text("Nothing was found")).to_be_visible()


def test_a_search_within_a_batch_goes_on_to_more_results(service, page, folder):
    (some := folder / "some").mkdir()
    for number in range(13):
        recording(some / f"{number}.mp3")
    said = "say A walrus.|My walrus?|No walrus!|Walrus, go."
    submit(service, "jobs", recording(folder / "other.mp3"), prompt=said)
    batch = submit(service, "batches", some, prompt=said)
    wait_until(lambda: len(service.http.get("/v1/search?q=walrus").json()["items"]) == 56, 30)
    page.goto(f"{service.url}/#/batches/{batch}")
    page.get_by_role("link", name="Search it").click()
    page.get_by_role("searchbox").fill("walrus")
    button(page, "Search").click()
    button(page, "More results").click()
    expect(page.get_by_text("52 results, in 13 recordings")).to_be_visible()
    expect(page.locator(".hit").nth(50)).to_be_focused()
    expect(button(page, "More results")).to_be_hidden()


def test_words_and_channels_that_speak_at_once_are_followed(service, page, folder, lighthouse):
    def timed(channel, start, text):
        words = [
            {"word": word, "start": start + 2 * n, "end": start + 2 * n + 1.5, "probability": 1}
            for n, word in enumerate(text.split())
        ]
        return segment(start, words[-1]["end"], text) | {"channel": channel, "words": words}

    def marked():
        return page.evaluate("[...CSS.highlights.get('spoken')].map(String).sort()")

    job = submit(service, "jobs", encode(folder / "call.wav", lighthouse), words=True)
    long, short = "So it is, and it is so.", "Oh yes."
    rewrite(service, job, {"segments": [timed(0, 0, long), timed(1, 4, short), timed(1, 20, "No")]})
    page.goto(f"{service.url}/#/jobs/{job}?t=4.5")
    expect(page.locator(".line .channel")).to_have_text(["Channel 0", "Channel 1", "Channel 1"])
    expect(current(page)).to_have_text([long, short])
    assert marked() == ["Oh", "is,"]
    assert fits_a_phone(page)
    page.keyboard.press("ArrowRight")
    expect(current(page)).to_have_text([long])
    assert marked() == ["it"]

    box = page.evaluate("[...CSS.highlights.get('spoken')][0].getBoundingClientRect()")
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    plays_past(page, 8)
    assert audio(page, "played.start(0)") == pytest.approx(8, abs=0.05)
    wait_until(lambda: marked() != ["it"], 30)
