import re

from playwright.sync_api import expect

from tests.api.dashboard.conftest import (
    MARKUP,
    button,
    fits_a_phone,
    recording,
    region,
    rewrite,
    submit,
)

SAID = "say Mister Kilter came|Kilter sat down|The end"


def opened(service, page, folder, **options):
    job = submit(service, "jobs", recording(folder / "a.mp3"), prompt=SAID, **options)
    page.goto(f"{service.url}/#/jobs/{job}")
    expect(lines(page)).to_have_count(3)
    return job


def lines(page):
    return page.locator(".line > p")


def editor(page):
    return page.get_by_label("Text of the line")


def audio(page, name):
    return page.locator("audio").evaluate(f"audio => audio.{name}")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_a_line_is_corrected_by_keyboard_while_it_plays(service, page, folder):
    job = opened(service, page, folder)
    press(page, "e", "Control+Enter", "Control+[")
    assert (audio(page, "paused"), audio(page, "playbackRate")) == (False, 0.75)
    page.keyboard.type(f" home {MARKUP}")
    press(page, "Tab", "ArrowDown", "Enter")
    expect(lines(page).first).to_have_text(f"Mister Kilter came home {MARKUP}")
    expect(editor(page)).to_have_count(0)
    press(page, "s")
    page.keyboard.type("Ann")
    press(page, "Enter")
    expect(page.locator(".line .speaker")).to_have_text(["Ann"])
    expect(page.locator(".strip path.voice-0")).to_have_attribute("d", re.compile("^M"))
    press(page, "r")
    page.keyboard.type("kilter")
    press(page, "Tab")
    page.keyboard.type("Quilter $&")
    expect(page.get_by_text("2 lines will change.")).to_be_visible()
    press(page, "Enter")
    expect(lines(page).nth(1)).to_have_text("Quilter $& sat down")
    assert fits_a_phone(page)
    press(page, "v")
    button(page, "See version 1").click()
    expect(page.get_by_role("dialog")).to_contain_text("differs from the newest in 2 lines")
    button(page, "Restore version 2").click()
    expect(lines(page).nth(1)).to_have_text("Kilter sat down")
    assert service.client.result(job).version == 5


def test_typed_text_outlives_an_outage_a_reload_and_another_editor(service, page, folder):
    job = opened(service, page, folder)
    page.route("**/transcript?*", lambda route: route.abort())
    press(page, "e")
    page.keyboard.type(" in\n")
    expect(page.get_by_text("Your text is kept")).to_be_visible()
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    page.unroute("**/transcript?*")
    expect(editor(page)).to_have_value("Mister Kilter came in")
    service.client.correct(job, 1, [{"index": 0, "text": "Theirs"}, {"index": 2, "text": "Fin"}])
    press(page, "Enter")
    expect(page.get_by_text("Someone else has changed this to “Theirs”")).to_be_visible()
    assert service.client.result(job).version == 2
    press(page, "Enter")
    expect(editor(page)).to_have_count(0)
    assert service.client.result(job).text == "Mister Kilter came in Kilter sat down Fin"


def test_doubts_are_a_key_apart_and_a_checked_file_leaves_the_list(service, page, folder):
    for name in "ab":
        recording(folder / f"{name}.mp3")
    batch = submit(service, "batches", folder, prompt=SAID)
    first, second = (job.id for job in service.client.jobs(batch=batch, order="doubt"))
    segments = service.http.get(f"/v1/jobs/{first}/result?words=true").json()["segments"]
    segments[2]["words"][0]["probability"] = 0.2
    rewrite(service, first, {"segments": segments})
    page.goto(f"{service.url}/#/jobs/{first}")
    expect(region(page, "Unsure words")).to_contain_text("The end")
    assert page.evaluate("CSS.highlights.get('unsure').size") == 1
    press(page, "d")
    assert audio(page, "currentTime") >= segments[2]["start"] - 0.01
    region(page, "Unsure words").get_by_role("button").click()
    press(page, " ")
    assert audio(page, "paused")
    press(page, "c")
    expect(button(page, "Checked: undo")).to_be_visible()
    press(page, "n")
    expect(page).to_have_url(re.compile(second))
    expect(region(page, "Unsure words")).to_contain_text("A less sure line")
    page.route("**/v1/jobs/*", lambda route: route.abort())
    expect(page.locator("#outage")).to_contain_text("cannot be reached")
    page.unroute("**/v1/jobs/*")
    page.goto(f"{service.url}/#/batches/{batch}?show=unchecked")
    expect(region(page, "Files").locator("tbody tr")).to_have_count(1)
