import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from harness.cluster import Cluster
from harness.media import tagged
from tests.service import WELCOME

MARKUP = "<img src=x onerror=alert(1)>&amp;"
DROP = """([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
PLAIN_HOST = "speechmill.test"  # loopback too, but the browser takes it for another machine
_LOCAL = ("http://127.0.0.1:", f"http://{PLAIN_HOST}:", "data:")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    """Not for the whole session: while Playwright runs, no other test can start an event loop."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed; .ci/install shows how")
    with sync_playwright() as playwright:
        flags = [f"--host-resolver-rules=MAP {PLAIN_HOST} 127.0.0.1", "--no-proxy-server"]
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, breaks the security policy or leaves this machine."""
    faults = []
    with browser.new_context(timezone_id="Asia/Tokyo", locale="en-GB") as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda m: "Security Policy" in m.text and faults.append(m.text))
        page.on("request", lambda r: r.url.startswith(_LOCAL) or faults.append(r.url))
        yield page
    assert faults == []


@pytest.fixture(scope="package")
def service(tmp_path_factory, tiny):
    folder = tmp_path_factory.mktemp("dashboard")
    (folder / "in").mkdir()
    settings = {"home": folder / "home", "allowed_roots": folder / "in", "max_upload_gb": 0.002}
    with Cluster(folder, "tests.api.dashboard.standin", model=tiny.name, **settings) as cluster:
        cluster.serve()
        yield cluster


@pytest.fixture
def folder(service, request):
    (path := service.folder / "in" / request.node.originalname).mkdir()
    yield path
    for batch in service.http.get("/v1/batches").json()["items"]:  # it may hold the model's slots
        if not batch["finished_at"]:
            service.http.post(f"/v1/batches/{batch['id']}/cancel")


def recording(path):
    path.write_bytes(tagged(WELCOME, path))
    return path


def submit(service, route, source, wait=60, **options):
    """The id of a job or batch, by default once it has ended."""
    answer = service.http.post(f"/v1/{route}", json={"source": str(source), "options": options})
    assert answer.status_code == 202, answer.text
    service.http.get(answer.headers["Location"], params={"wait": wait})
    return answer.json()["id"]


def rewrite(service, job_id, change):
    """Give a job a transcript that the stand-in model would not."""
    [path] = service.folder.glob(f"home/results/*/{job_id}-*.json")
    transcript = json.loads(path.read_text())
    path.write_text(json.dumps(transcript | change))


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def downloaded(page, link):
    with page.expect_download() as download:
        link.click()
    return download.value.suggested_filename, download.value.path().read_text()


def fits_a_phone(page):
    size = page.viewport_size
    page.set_viewport_size({"width": 360, "height": 740})
    fits = page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.set_viewport_size(size)
    return fits
