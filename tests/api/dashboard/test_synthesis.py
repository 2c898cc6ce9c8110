"""Real Piper speaks. The stand-in recogniser hears only nonsense, so all that it verifies fails."""

import json
import re

from playwright.sync_api import expect

from harness.books import epub
from tests.api.dashboard.conftest import DROP, MARKUP, button, downloaded, fits_a_phone, region
from tests.api.dashboard.test_schedules import stored
from tests.api.dashboard.test_transcripts import current, plays_past


def test_a_typed_text_is_spoken_followed_and_downloaded(service, page):
    page.goto(service.url)
    button(page, "Speak a text").press("Enter")
    form = page.get_by_role("dialog")
    text = form.get_by_label("Text", exact=True)
    expect(text).to_be_focused()
    text.fill(" ")
    button(form, "Speak it").click()
    expect(text).to_have_accessible_description(re.compile("It is empty"))
    expect(form.get_by_label("Model")).to_be_hidden()  # Piper is the only one
    assert fits_a_phone(page)
    form.get_by_label("Speed").fill("1.25")
    form.get_by_label("Format").select_option("MP3")
    text.fill(f"Good day.\n\n* * *\n\nThe sign says 灯台.\n\n{MARKUP}")
    text.press("Control+Enter")

    lines = region(page, "Text")
    expect(lines.locator("p")).to_have_text(["Good day.", "* * *", "The sign says 灯台.", MARKUP])
    expect(page.get_by_role("heading", level=1)).to_contain_text("Good day. * * * The sign")
    expect(lines.locator(".unspoken")).to_contain_text("* * *Not spoken")
    expect(region(page, "Needs a listen")).to_contain_text(re.compile("Words left out.*灯台"))
    expect(region(page, "Details")).to_contain_text("1.25×")  # noqa: RUF001
    expect(page.locator("main")).not_to_contain_text(re.compile("transcri|skipped", re.IGNORECASE))
    assert fits_a_phone(page)
    button(page, "Play").click()
    plays_past(page, 0)
    expect(current(page)).to_have_text("The sign says 灯台.")

    links = region(page, "Download").get_by_role("link")
    with page.expect_download() as download:
        links.first.click()
    assert download.value.suggested_filename.endswith(".mp3")
    assert download.value.path().stat().st_size > 10_000
    assert "Good day." in downloaded(page, links.filter(has_text="SRT"))[1]


def test_a_dropped_text_file_is_spoken_or_says_why_not(service, page):
    page.goto(f"{service.url}/#/jobs")
    expect(region(page, "Files")).to_be_visible()
    page.evaluate(DROP, ["Note.MD", list(b"Back soon.")])
    expect(region(page, "Text").locator("p")).to_have_text(["Back soon."])
    page.evaluate(DROP, ["scan.txt", list(b"%PDF-1.7\n\0\0")])
    expect(page.locator(".empty")).to_contain_text(re.compile("could not be spoken.*not_text"))


def test_a_dropped_book_shows_its_chapters(service, page):
    page.goto(f"{service.url}/#/jobs")
    expect(region(page, "Files")).to_be_visible()
    book = epub({"a": "Good day.", "b": "Good night."}, {"a": "&lt;b>Day", "b": "Night"})
    page.evaluate(DROP, ["Book.epub", list(book)])
    expect(region(page, "Chapters").locator("dd")).to_have_text(["<b>Day", "Night"])
    expect(region(page, "Details")).to_contain_text("A. Writer")
    region(page, "Chapters").get_by_role("button").last.click()
    expect(current(page)).to_have_text("Good night.")

    page.goto(f"{service.url}/#/jobs")
    button(page, "Speak a text").click()
    expect(page.locator("#voices [value='en_GB-cori-high']")).to_have_text("English · GB · piper")
    page.get_by_label("Text", exact=True).fill("Aoife.")
    page.get_by_text("More options").click()
    page.get_by_label("Lexicon").fill("Aoife, ee-fa")
    button(page, "Speak it").click()
    expect(region(page, "Details")).to_contain_text("Aoife = ee-fa")


def test_a_running_job_shows_its_text_and_then_what_was_heard(service, page):
    job = {"kind": "synthesize", "text": "Mind the gap.", "options": {"verify": True}}
    job_id = service.http.post("/v1/jobs", json=job).json()["id"]
    done = service.http.get(f"/v1/jobs/{job_id}?wait=60").json()
    # Piper is too quick to be caught at work, so the page is told that it still is.
    running = done | {"state": "running", "progress": 0.5}
    page.route(f"**/jobs/{job_id}", lambda route: route.fulfill(json=running))
    page.goto(f"{service.url}/#/jobs/{job_id}")
    expect(region(page, "The text so far").locator("p")).to_have_text(["Mind the gap."])
    expect(page.get_by_text(re.compile(r"\d s spoken"))).to_be_visible()

    page.unroute(f"**/jobs/{job_id}")
    [segment] = service.http.get(f"/v1/jobs/{job_id}/result?format=json").json()["segments"]
    expect(page.locator(".line.doubtful")).to_contain_text(f"Heard: {segment['heard']}")
    expect(region(page, "Needs a listen")).to_contain_text("Differs from the text")


def test_a_batch_s_form_has_the_fields_of_its_kind(service, page, folder):
    (manifest := folder / "lines.jsonl").write_text(json.dumps({"name": "hi", "text": "Hello."}))
    page.goto(service.url)
    button(page, "New batch").click()
    form = page.get_by_role("dialog")
    form.get_by_text("More options").click()
    form.get_by_label("Recordings", exact=True).fill(str(manifest))
    form.get_by_label("Prompt").fill("It is not sent.")
    expect(form.get_by_label("Voice", exact=True)).to_have_count(0)
    form.get_by_label("Work").select_option("Speak texts")
    expect(form.get_by_label("Prompt")).to_have_count(0)
    form.get_by_label("They are in").select_option("A manifest")
    form.get_by_label("Write audio to").fill(str(folder / "out"))
    form.get_by_label("WAV", exact=True).uncheck()
    form.get_by_label("FLAC").check()
    form.get_by_label("SRT").check()
    button(form, "Start the batch").click()

    expect(page.locator(".heading .badge")).to_have_text("Finished")
    assert {path.name for path in folder.glob("out/hi.*")} == {"hi.flac", "hi.json", "hi.srt"}
    expect(region(page, "Files").get_by_role("link")).to_have_text(["hi"])
    expect(page.locator("main")).not_to_contain_text(re.compile("[Tt]ranscri|Search|Detected"))


def test_a_change_keeps_a_schedule_s_kind_and_options(service, page, folder):
    options = {"voice": "en_US-john-medium", "seed": 7, "verify": True, "format": "opus"}
    batch = {"kind": "synthesize", "source": str(folder), "options": options}
    given = {"name": "Books", "cron": "5 4 1 1 *", "batch": batch}
    schedule = service.http.post("/v1/schedules", json=given).json()
    page.goto(f"{service.url}/#/schedules/{schedule['id']}")
    button(page, "Change").click()
    form = page.get_by_role("dialog")
    expect(form.get_by_label("Work")).to_be_disabled()
    form.get_by_label("Speed").fill("0.8")
    button(form, "Save").click()
    expect(region(page, "Settings")).to_contain_text(re.compile("en_US-john-medium.*0.8"))
    changed = options | {"speed": 0.8}
    assert stored(service, page)["batch"] == batch | {"options": changed}

    button(page, "Change").click()
    form.get_by_text("More options").click()
    form.get_by_label("Opus").uncheck()
    button(form, "Save").click()
    expect(form).to_be_hidden()
    assert stored(service, page)["batch"]["options"].keys() == {"voice", "seed", "verify", "speed"}
    service.http.delete(f"/v1/schedules/{schedule['id']}")
