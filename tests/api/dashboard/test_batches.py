import json
import re

from playwright.sync_api import expect

from harness.media import encode, silence
from tests.api.dashboard.conftest import (
    MARKUP,
    button,
    downloaded,
    fits_a_phone,
    recording,
    region,
    submit,
)


def figure(page, name):
    return region(page, "Summary").locator(f"dt:text-is('{name}') + dd")


def test_a_batch_from_its_form_to_its_report(service, page, folder):
    recording(folder / f"{MARKUP}.mp3")
    recording(folder / "draft.mp3")
    encode(folder / "hush.wav", silence(2))
    (folder / "broken.mp3").write_bytes(b"")
    (folder / "notes.pdf").write_text("minutes")
    page.goto(service.url)
    button(page, "New batch").click()
    source = page.get_by_label("Recordings")
    source.fill(str(service.folder))
    button(page, "Start the batch").click()
    expect(source).to_have_accessible_description(re.compile("not under SPEECHMILL_ALLOWED_ROOTS"))
    expect(source).to_be_focused()
    source.fill(str(folder))
    page.get_by_label("Write transcripts to").fill(f"{folder}-out")
    page.get_by_text("More options").click()
    page.get_by_label("SRT").check()
    page.get_by_label("Except files like").fill("draft*")
    button(page, "Start the batch").click()

    expect(page.locator(".heading .badge")).to_have_text("Some failed")
    for name, value in {"Files": "3", "Failed": "1", "Need a listen": "1", "Skipped": "1"}.items():
        expect(figure(page, name)).to_have_text(value)
    assert folder.with_name(f"{folder.name}-out").joinpath(f"{MARKUP}.mp3.srt").exists()
    files = region(page, "Files")
    names = files.get_by_role("link")
    expect(names).to_have_text([f"{MARKUP}.mp3", "broken.mp3", "hush.wav"])
    assert fits_a_phone(page)
    files.get_by_label("Order").select_option("Most doubt first")
    page.reload()
    expect(names).to_have_text(["hush.wav", f"{MARKUP}.mp3", "broken.mp3"])
    expect(files.get_by_role("row").filter(has_text="hush.wav")).to_contain_text("Doubt 50%")

    button(files, "Need a listen 1").click()
    expect(names).to_have_text(["hush.wav"])
    files.get_by_label("Warning").select_option("Damaged audio")
    expect(files).to_contain_text("No file has such a warning")
    button(files, "Failed 1").click()
    page.reload()
    expect(names).to_have_text(["broken.mp3"])
    expect(files).to_contain_text("The file is empty (0 bytes). empty_file")

    recording(folder / "broken.mp3")
    button(page, "Retry failed").click()
    expect(figure(page, "Files")).to_have_text("3")
    expect(button(files, "Done 3")).to_be_visible()
    name, text = downloaded(page, page.get_by_role("link", name="JSON Lines"))
    assert name == f"{folder.name}-report.jsonl"
    assert [json.loads(line)["state"] for line in text.splitlines()].count("succeeded") == 3


def test_a_running_batch_is_steered_by_keyboard_and_updates_keep_the_focus(service, page, folder):
    for name in "abc":
        recording(folder / f"{name}.mp3")
    batch = submit(service, "batches", folder, wait=0, prompt="hold")
    page.goto(service.url)
    row = region(page, "Batches").get_by_role("listitem").filter(has_text=folder.name)
    row.get_by_role("link", name=folder.name).focus()
    expect(row).to_contain_text(re.compile(r"0 of 3 files · \d running"))
    page.keyboard.press("Enter")

    state = page.locator(".heading .badge")
    button(page, "Pause").press("Enter")
    expect(state).to_have_text("Paused")
    expect(button(page, "Resume")).to_be_focused()
    page.keyboard.press("Enter")
    expect(state).to_have_text("Running")

    button(page, "Cancel").click()
    button(page, "Go back").click()
    assert service.http.get(f"/v1/batches/{batch}").json()["state"] == "running"
    button(page, "Cancel").click()
    button(page, "Cancel the batch").click()
    expect(state).to_have_text("Cancelled")
    button(page, "Retry").click()
    expect(state).to_have_text("Running")

    link = region(page, "Files").get_by_role("link", name="b.mp3")
    link.focus()
    (service.folder / "go").touch()
    expect(button(page, "Done 3")).to_be_visible()
    (service.folder / "go").unlink()
    expect(region(page, "Files").locator(".badge")).to_have_text(["Done"] * 3)
    expect(link).to_be_focused()


def test_files_come_a_page_at_a_time_and_back_returns_to_the_page(service, page, folder):
    rows = [json.dumps({"source": f"{n:03}.mp3", "language": "elvish"}) for n in range(120)]
    (manifest := folder / "list.jsonl").write_text("\n".join(rows))
    batch = service.http.post("/v1/batches", json={"manifest": str(manifest)}).json()["id"]
    service.http.get(f"/v1/batches/{batch}?wait=60")
    page.goto(f"{service.url}/#/batches/{batch}?show=failed")
    files = region(page, "Files")
    causes = files.locator(".cause")
    expect(causes).to_have_count(50)
    expect(button(files, "Retry")).to_have_count(0)  # only a new manifest mends a row
    for number in (2, 3):
        button(files, "Next").click()
        expect(files).to_contain_text(f"Page {number}")
    expect(causes).to_have_count(20)
    expect(button(files, "Next")).to_be_disabled()
    files.get_by_role("link").first.click()
    expect(page.get_by_text("This file could not be transcribed")).to_be_visible()
    page.go_back()
    button(files, "Previous").click()
    expect(causes.first).to_contain_text(re.compile(r"\b51\b"))


def test_an_outage_is_announced_over_the_old_data_and_heals(service, page):
    page.goto(service.url)
    expect(region(page, "Workers")).to_contain_text("stand-in")
    page.context.set_offline(True)
    button(page, "1 h").click()
    expect(page.get_by_role("alert")).to_contain_text("The server cannot be reached.")
    expect(region(page, "Workers")).to_contain_text("stand-in")
    page.get_by_role("link", name="Batches", exact=True).click()
    expect(page.get_by_text("This could not be loaded")).to_be_visible()
    page.context.set_offline(False)
    expect(page.get_by_text("This could not be loaded")).to_be_hidden()
    expect(page.locator("#outage")).to_be_empty()


def test_an_address_that_leads_nowhere_says_so(service, page):
    for path in (f"batches/{'0' * 32}", "jobs/nonsense", f"schedules/{'0' * 32}", "elsewhere"):
        page.goto("about:blank")
        page.goto(f"{service.url}/#/{path}")
        expect(page.get_by_role("heading", name="Not found")).to_be_visible()


def test_a_batch_of_the_command_line_goes_by_its_output(service, page, folder):
    recording(folder / "a.flac")
    batch_id = submit(service, "batches", folder)
    batch = service.http.get(f"/v1/batches/{batch_id}").json()
    batch |= {"source": None, "manifest": None, "output": "/data/spoken"}
    listed = {"items": [batch], "next_cursor": None}
    page.route(re.compile(r"/v1/batches\?"), lambda route: route.fulfill(json=listed))
    page.route(f"**/v1/batches/{batch_id}", lambda route: route.fulfill(json=batch))
    page.goto(service.url)
    region(page, "Batches").get_by_role("link", name="spoken").click()
    expect(page.locator(".heading")).to_contain_text("From the command line")
    expect(region(page, "Files").get_by_role("link")).to_have_text(["a.flac"])


def test_an_output_that_was_kept_is_told_with_its_remedy(service, page, folder):
    recording(folder / "a.mp3")
    (theirs := folder / "a.mp3.txt").write_text("mine")
    batch = service.client.wait_batch(service.client.submit_batch(folder, output=folder).id)
    page.goto(f"{service.url}/#/batches/{batch.id}")
    expect(page.locator(".notice")).to_contain_text('start a batch with "Overwrite outputs"')
    expect(page.locator("td .chip.warn")).to_have_text("Output kept")
    page.get_by_role("link", name="a.mp3").click()
    expect(page.locator(".notice")).to_contain_text(re.compile(f"{theirs}: .*output_kept"))

    page.goto(service.url)
    button(page, "New batch").click()
    page.get_by_label("Recordings").fill(str(folder))
    page.get_by_label("Write transcripts to").fill(str(folder))
    page.get_by_text("More options").click()
    page.get_by_label("Overwrite outputs").check()
    button(page, "Start the batch").click()
    expect(page.locator(".heading .badge")).to_have_text("Finished")
    expect(page.locator(".notice")).to_have_count(0)
    assert theirs.read_text() != "mine"
