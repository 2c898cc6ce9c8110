import re

from playwright.sync_api import expect

from harness.media import tagged
from tests.api.dashboard.conftest import DROP, button, recording, region, submit
from tests.service import WELCOME


def test_failures_and_skipped_files_show_also_in_a_later_run(service, page, folder):
    (folder / "bad.mp3").write_text("not sound")
    (folder / "notes.pdf").write_text("not sound either")
    client = service.client
    schedule = client.create_schedule("Bad nights", "0 2 * * *", source=folder, quiet_seconds=0)
    first, second = (client.wait_batch(client.run_schedule(schedule.id).id) for _ in range(2))
    page.goto(f"{service.url}/#/batches/{first.id}")
    expect(page.locator(".heading .badge.bad")).to_have_text("All files failed")
    page.goto(f"{service.url}/#/schedules")
    row = page.locator("li", has_text="Bad nights")
    expect(row).to_contain_text("Some failed")
    row.get_by_role("link", name="1 failed earlier").click()
    expect(page).to_have_url(re.compile(second.id))
    expect(region(page, "Files").locator("li")).to_have_text(
        [re.compile("bad.mp3still unreadable.+"), re.compile("notes.pdfnot media.+")]
    )
    client.delete_schedule(schedule.id)


def test_a_change_leaves_what_someone_else_saved_meanwhile(service, page, folder):
    schedule = service.client.create_schedule("Shared", "0 2 * * *", source=folder)
    page.goto(f"{service.url}/#/schedules/{schedule.id}")
    button(page, "Pause").dblclick(delay=150)
    expect(button(page, "Resume")).to_be_visible()
    button(page, "Change").click()
    theirs = {"cron": "0 5 * * *", "batch": {"options": {"language": "de"}}}
    service.http.patch(f"/v1/schedules/{schedule.id}", json=theirs)
    page.get_by_label("Say who is speaking").check()
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    saved = service.client.schedule(schedule.id)
    assert (saved.cron, saved.paused) == ("0 5 * * *", True)
    assert saved.batch["options"] == {"language": "de", "speakers": True}
    service.client.delete_schedule(schedule.id)


def test_wrong_places_are_refused_in_view_and_a_lost_answer_makes_no_second_batch(
    service, page, folder
):
    recording(folder / "a.mp3")
    page.set_viewport_size({"width": 800, "height": 400})
    page.goto(f"{service.url}/#/batches")
    button(page, "New batch").first.click()
    page.get_by_label("Recordings").fill(f"{folder}/missing")
    button(page, "Start the batch").click()
    expect(page.get_by_text(f"There is no {folder}/missing")).to_be_in_viewport()
    page.get_by_label("Recordings").fill(str(folder))
    page.get_by_label("Write transcripts to").fill(f"{folder}/a.mp3/out")
    button(page, "Start the batch").click()
    expect(page.get_by_text("a.mp3 is not a folder")).to_be_in_viewport()
    page.get_by_label("Write transcripts to").fill("")
    page.route("**/v1/batches?check=*", lambda route: route.fetch() and route.abort(), times=1)
    button(page, "Start the batch").click()
    expect(page.get_by_role("dialog").get_by_text("cannot be reached")).to_be_in_viewport()
    button(page, "Start the batch").click()
    expect(page).to_have_url(re.compile("batches/"))
    assert [b.source for b in service.client.batches()].count(str(folder)) == 1


def test_retry_says_when_it_has_queued_nothing(service, page, folder):
    (manifest := folder / "list.csv").write_text("path,language\na.mp3,klingon\n")
    batch = service.client.wait_batch(service.client.submit_batch(manifest=manifest).id)
    page.goto(f"{service.url}/#/batches/{batch.id}")
    button(page, "Retry failed").click()
    expect(page.locator("#toasts")).to_contain_text("Nothing was queued")


def test_an_upload_takes_options_and_a_dropped_table_is_refused(service, page):
    page.goto(f"{service.url}/#/jobs")
    button(page, "Transcribe a file").click()
    file = {"name": "a.mp3", "mimeType": "", "buffer": tagged(WELCOME, "with options")}
    page.get_by_label("Recordings").set_input_files(file)
    page.get_by_text("More options").click()
    page.get_by_label("Prompt").fill("say my pin is 1234")
    page.get_by_label("Redact").fill("names")
    button(page, "Transcribe").click()
    expect(page.get_by_text("'names' is unknown")).to_be_visible()
    page.get_by_label("Redact").fill("numbers")
    button(page, "Transcribe").click()
    expect(region(page, "Transcript")).to_contain_text("my pin is [number]")
    page.evaluate(DROP, ["list.csv", list(b"text\nHello\n")])
    expect(page.locator("#toasts")).to_contain_text("It is a table")


def test_a_wrong_voice_keeps_the_typed_text_and_voices_are_listed(service, page):
    page.goto(f"{service.url}/#/jobs")
    button(page, "Speak a text").click()
    expect(page.locator("#voices option[value='en_US-john-medium']")).to_have_count(1)
    page.get_by_label("Text", exact=True).fill("A long letter.")
    page.get_by_label("Voice").fill("nobody")
    button(page, "Speak it").click()
    again = button(page, "Change and speak again")  # if the worker was slow to tell
    expect(page.locator("[aria-invalid]").or_(again)).to_be_visible()
    if again.count():
        again.click()
    expect(page.get_by_label("Text", exact=True)).to_have_value("A long letter.")


def test_back_from_a_hit_returns_to_it(service, page, folder):
    for number in range(14):
        recording(folder / f"{number}.mp3")
    submit(service, "batches", folder, prompt="say A narwhal.|My narwhal?|No narwhal!|Narwhal, go.")
    page.goto(f"{service.url}/#/search?q=narwhals&folder={folder}")
    button(page, "More results").click()
    (hit := page.locator(".hit").nth(53)).click()
    expect(region(page, "Player")).to_be_visible()
    page.go_back()
    expect(hit).to_be_focused()
    expect(hit).to_be_in_viewport()
