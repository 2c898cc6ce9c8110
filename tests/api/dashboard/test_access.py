"""The dashboard behind keys, on a server that has no worker and has done nothing yet."""

import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from harness.cluster import Cluster
from speechmill_api.access.callers import COOKIE
from tests.api.dashboard.conftest import PLAIN_HOST, button, downloaded, recording, region, submit

KEY, OTHER_KEY = "first-key", "clé-deux"
OWN_PAGE = {"Sec-Fetch-Site": "same-origin"}


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locked")
    with Cluster(folder, "speechmill_cli", api_keys=f"{KEY},{OTHER_KEY}") as cluster:
        cluster.serve("--no-worker")
        yield cluster


def with_cookie(locked, value, headers, method="GET", path="/v1/jobs"):
    return locked.http.request(method, path, headers={"Cookie": f"{COOKIE}={value}"} | headers)


def fresh(locked):
    answer = locked.http.post("/v1/session", headers={"Authorization": f"Bearer {KEY}"})
    locked.http.cookies.clear()
    return answer.cookies[COOKIE]


def sign_in(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def test_without_a_key_only_the_empty_shell_and_its_files_are_given(locked):
    shell = locked.http.get("/")
    assert (shell.status_code, shell.headers["Content-Type"]) == (401, "text/html; charset=utf-8")
    policy = shell.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    script = locked.http.get("/static/js/main.js")
    assert script.headers["Content-Type"].startswith("text/javascript")
    again = locked.http.get(script.url, headers={"If-None-Match": script.headers["ETag"]})
    assert again.status_code == 304
    assert locked.http.get("/static/%2e%2e/session.py").status_code == 404
    for path in ("/v1/session", "/v1/search?q=a", f"/v1/jobs/{'0' * 32}/audio"):
        assert locked.http.get(path).status_code == 401


def test_the_cookie_is_closed_to_scripts_and_does_not_hold_the_key(locked):
    def cookie(headers):
        answer = locked.http.post(
            "/v1/session", headers={"Authorization": f"Bearer {KEY}"} | headers
        )
        locked.http.cookies.clear()
        return answer.headers["Set-Cookie"].split("; ")

    value, *attributes = cookie({})
    assert {"HttpOnly", "SameSite=strict"} <= set(attributes)
    assert KEY not in value
    assert "Secure" not in attributes
    assert "Secure" in cookie({"X-Forwarded-Proto": "https"})


def test_the_cookie_counts_only_from_the_servers_own_pages(locked):
    for status, headers in [
        (200, OWN_PAGE),
        (200, {"Referer": f"{locked.url}/"}),  # plain HTTP, where browsers send no Sec-Fetch-Site
        (401, {}),
        (401, {"Sec-Fetch-Site": "same-site", "Referer": f"{locked.url}/"}),
        (401, {"Sec-Fetch-Site": "cross-site"}),
        (401, {"Origin": "http://127.0.0.1:1"}),
        (401, {"Origin": "null"}),
    ]:
        assert with_cookie(locked, fresh(locked), headers).status_code == status, headers
    linked = with_cookie(locked, fresh(locked), {"Sec-Fetch-Site": "cross-site"}, path="/")
    assert linked.status_code == 200


def test_a_cookie_ends_with_its_time_and_cannot_renew_itself(locked):
    lapsed = fresh(locked)
    with closing(sqlite3.connect(locked.folder / "0-serve/speechmill.db")) as database, database:
        database.execute("UPDATE sessions SET expires_at = expires_at - 15 * 86400")
    for value in (lapsed, fresh(locked) + "x", "", "x.y"):
        assert with_cookie(locked, value, OWN_PAGE).status_code == 401
    assert with_cookie(locked, fresh(locked), OWN_PAGE, "POST", "/v1/session").status_code == 401


def test_without_keys_other_sites_may_link_to_the_page_but_not_call_the_api(service):
    foreign = {"Sec-Fetch-Site": "cross-site"}
    assert service.http.get("/", headers=foreign).status_code == 200
    assert service.http.get("/v1/session", headers=foreign).status_code == 403
    assert service.http.get("/", headers={"Host": "rebound.example"}).status_code == 403


def test_signing_in_leads_to_the_page_that_was_asked_for_and_signing_out_ends_it(locked, page):
    page.goto(f"{locked.url}/#/schedules")
    sign_in(page, "wrong")
    expect(page.get_by_text("That is not one of this server's keys.")).to_be_visible()
    sign_in(page, OTHER_KEY)
    expect(page.get_by_text("No schedules yet")).to_be_visible()
    assert page.evaluate("[document.cookie, localStorage.length]") == ["", 0]
    page.reload()
    button(page, "Sign out").click()
    expect(page.get_by_label("API key")).to_be_focused()
    assert page.reload().status == 401


def test_a_new_server_says_what_is_missing_and_a_lapsed_session_asks_again(locked, page):
    page.goto(locked.url)
    sign_in(page, KEY)
    expect(region(page, "Workers")).to_contain_text("No worker is running")
    expect(region(page, "Batches")).to_contain_text("No batches yet")
    expect(region(page, "Throughput")).to_contain_text("Nothing was done")
    button(page, "New batch").click()
    expect(page.get_by_role("dialog")).to_contain_text("SPEECHMILL_ALLOWED_ROOTS")
    page.keyboard.press("Escape")
    expect(button(page, "New batch")).to_be_focused()
    page.context.clear_cookies()
    button(page, "7 d").click()
    expect(page.get_by_label("API key")).to_be_visible()


def test_audio_and_downloads_pass_with_the_cookie_also_over_plain_http(service, page, folder):
    job = submit(service, "jobs", recording(folder / "a.mp3"), prompt="say Good morning.")
    with Cluster(folder, "speechmill_cli", api_keys=KEY, **service.settings) as replica:
        replica.serve("--no-worker")
        for host in ("127.0.0.1", PLAIN_HOST):
            page.goto(f"http://{host}:{replica.port}/#/jobs/{job}")
            sign_in(page, KEY)
            button(page, "Play").click()
            expect(page.get_by_role("slider")).not_to_have_attribute("aria-valuenow", "0")
            _, text = downloaded(page, page.get_by_role("link", name="Text"))
            assert text == "Good morning.\n"


def test_each_role_is_shown_what_it_may_do_until_its_key_is_revoked(locked, page):
    for role, has_upload, has_workers in ("read", False, True), ("submit", True, False):
        made = locked.client.create_key(f"a {role} key", role)
        page.goto(locked.url)
        sign_in(page, made.key)
        expect(region(page, "Batches")).to_contain_text("No batches yet")
        expect(button(page, "New batch").first).to_be_visible(visible=has_upload)
        expect(region(page, "Workers")).to_be_visible(visible=has_workers)
        expect(button(page, "New schedule")).to_have_count(0)
        page.goto(f"{locked.url}/#/nowhere")  # a page that asks the server nothing
        locked.client.revoke_key(made.id)
        expect(page.get_by_label("API key")).to_be_visible(timeout=20_000)
