import re

from playwright.sync_api import expect

from tests.api.dashboard.conftest import MARKUP, button, fits_a_phone, recording, region


def stored(service, page):
    return service.http.get(f"/v1/schedules/{page.url.rpartition('/')[2]}").json()


def test_a_schedule_from_its_form_to_the_morning_check(service, page, folder):
    recording(folder / "call.mp3")
    (folder / "broken.mp3").write_bytes(b"")
    page.goto(service.url)
    button(page, "New schedule").click()
    form = page.get_by_role("dialog")
    expect(form.get_by_label("Time zone")).to_have_value("Asia/Tokyo")
    form.get_by_label("Name", exact=True).fill(MARKUP)
    form.get_by_label("Recordings").fill(str(folder))
    form.get_by_label("Runs", exact=True).select_option("Every Saturday")
    form.get_by_label("At", exact=True).fill("01:30")
    form.get_by_label("Stop at").fill("07:00")
    expect(form.get_by_label("Next runs")).to_have_text(re.compile(r"(Sat[^;]*01:30(; )?){3}"))
    form.get_by_text("More options").click()
    form.get_by_label("Quiet time").fill("0")
    button(form, "Create the schedule").click()

    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(page.get_by_text("Every Saturday at 01:30, until 07:00 (Asia/Tokyo)")).to_be_visible()
    expect(region(page, "Next runs").get_by_role("listitem")).to_have_count(5)
    assert stored(service, page)["cron"] == "30 1 * * 6"
    runs = region(page, "Runs").get_by_role("listitem")
    button(page, "Run now").click()
    expect(runs.locator(".badge")).to_have_text(["Some failed"])
    assert fits_a_phone(page)
    (folder / "also broken.mp3").write_text("no sound")
    button(page, "Run now").click()
    expect(runs.locator(".badge")).to_have_text(["All files failed", "Some failed"])

    page.get_by_role("link", name="Overview").click()
    row = region(page, "Schedules").get_by_role("listitem").filter(has_text=MARKUP)
    expect(row).to_contain_text(re.compile("1 new.*1 failed.*2 skipped"))
    expect(region(page, "Throughput")).to_contain_text(re.compile(r"of audio in \d+ file"))
    assert fits_a_phone(page)
    row.get_by_role("link", name="1 failed", exact=True).click()
    expect(region(page, "Files").get_by_role("link")).to_have_text(["also broken.mp3"])
    expect(region(page, "Summary")).to_contain_text(re.compile("1 unchanged.*1 still unreadable"))


def test_a_change_keeps_what_the_form_does_not_show(service, page, folder):
    options = {"language": "de", "temperature": 0.2}
    batch = {"source": str(folder), "metadata": {"team": 7}, "options": options}
    given = {"name": "Yearly", "cron": "5 4 1 1 *", "stop_at": "07:00", "batch": batch}
    schedule = service.http.post("/v1/schedules", json=given).json()
    page.goto(f"{service.url}/#/schedules/{schedule['id']}")
    button(page, "Change").click()
    form = page.get_by_role("dialog")
    cron = form.get_by_label("Cron expression")
    expect(cron).to_have_value("5 4 1 1 *")
    cron.fill("5 4 1")
    expect(form.get_by_label("Next runs")).to_contain_text("Give five fields")
    button(form, "Save").click()
    expect(cron).to_have_attribute("aria-invalid", "true")
    cron.fill("5 4 1 7 *")
    form.get_by_label("Stop at").fill("")
    form.get_by_label("Language").select_option("Detected")
    form.get_by_text("More options").click()
    form.get_by_label("Instruction").fill("Sum it up.")
    button(form, "Save").click()
    expect(page.get_by_text("Cron 5 4 1 7 * (UTC)")).to_be_visible()
    changed = {"temperature": 0.2, "instruction": "Sum it up."}
    assert stored(service, page)["batch"] == batch | {"options": changed}

    button(page, "Pause").click()
    expect(region(page, "Next runs")).to_contain_text("None while it is paused")
    button(page, "Resume").click()
    expect(region(page, "Next runs").get_by_role("listitem")).to_have_count(5)
    button(page, "Delete").click()
    button(page, "Delete the schedule").click()
    expect(page).to_have_url(f"{service.url}/#/schedules")
    assert service.http.get(f"/v1/schedules/{schedule['id']}").status_code == 404
