"""The chart, the alert rules, the doctor, and the documented backups, with the real programs."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest
import typer
import yaml

from harness.cluster import Cluster
from harness.servers import find_tool, free_ports, is_listening
from harness.waiting import wait_until
from speechmill.settings import Settings
from speechmill_cli.main import app
from tests.service import WELCOME, copies

ROOT = Path(__file__).parent.parent
CHART, MONITORING = ROOT / "docker/helm/speechmill", ROOT / "docker/monitoring"


def tool(name):
    return find_tool(name) or pytest.skip(f"{name} is not installed; .ci/install shows how")


@pytest.mark.slow
def test_the_chart_gives_commands_probes_and_a_trigger_that_the_service_answers(cluster):
    given = "image.repository=r", "env.SPEECHMILL_STORAGE_URL=s3://b", "env.SPEECHMILL_SLOTS=8"
    flags = [CHART, *(f"--set={each}" for each in given)]
    subprocess.run([tool("helm"), "lint", "--strict", *flags], check=True)
    rendered = yaml.safe_load_all(subprocess.check_output([tool("helm"), "template", "a", *flags]))
    made = {(each["kind"], each["metadata"]["name"]): each["spec"] for each in rendered}
    api, worker = (
        made["Deployment", name]["template"]["spec"]["containers"][0]
        for name in ("a-api", "a-worker")
    )
    for container in (api, worker):
        name, *flags = container["args"]
        typer.main.get_command(app).commands[name].make_context(name, flags)
        ours = {e["name"].removeprefix("SPEECHMILL_").lower(): e["value"] for e in container["env"]}
        assert Settings(**ours).slots == 8

    scaled = made["ScaledObject", "a-worker"]
    trigger, home = scaled["triggers"][0]["metadata"], cluster.folder / "worker"

    def waiting():
        return cluster.http.get(httpx.URL(trigger["url"]).path).json()[trigger["valueLocation"]]

    def is_alive():
        environment = {"SPEECHMILL_HOME": str(home), "PATH": os.defpath}
        return not subprocess.call(worker["livenessProbe"]["exec"]["command"], env=environment)

    cluster.serve("--no-worker")
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert cluster.http.get(api[probe]["httpGet"]["path"]).status_code == 200
    assert (scaled["minReplicaCount"], waiting(), is_alive()) == (0, 0, False)
    cluster.client.upload(WELCOME)
    cluster.client.submit_batch(copies(cluster.folder / "in", ["a.mp3", "b.mp3"]))
    wait_until(lambda: waiting() == 3)
    cluster.worker(home=home)
    wait_until(lambda: waiting() == 0)
    os.utime(next(home.glob("workers/*.worker")), (0, 0))
    wait_until(is_alive)


def test_prometheus_takes_the_rules_and_the_panels_and_sees_work_without_a_worker(cluster, tiny):
    client, folder = cluster.client, cluster.folder
    cluster.serve("--no-worker")
    worker = cluster.worker()
    client.wait(client.submit(folder / "nothing.mp3").id)
    schedule = client.create_schedule("night", "0 2 * * *", source=copies(folder / "in", ["a.mp3"]))
    run = client.wait_batch(client.run_schedule(schedule.id).id)
    metrics = cluster.http.get("/metrics").text
    worker.terminate()
    client.upload(WELCOME, {"prompt": "hold"})
    rules, panels = ((MONITORING / name).read_text() for name in ("alerts.yaml", "grafana.json"))
    assert set(re.findall(r"speechmill_\w+", rules + panels)) <= set(re.findall(r"\w+", metrics))

    job = {"job_name": "speechmill", "static_configs": [{"targets": [f"127.0.0.1:{cluster.port}"]}]}
    often = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config = {
        "global": often,
        "rule_files": [str(MONITORING / "alerts.yaml")],
        "scrape_configs": [job],
    }
    (folder / "prometheus.yml").write_text(json.dumps(config))
    [port] = free_ports(1)
    command = [tool("prometheus"), f"--web.listen-address=127.0.0.1:{port}"]

    def query(expression):
        answer = httpx.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": expression})
        assert answer.status_code in (200, 503), answer.text
        return answer.json()["data"]["result"] if answer.is_success else []

    with subprocess.Popen(command, cwd=folder) as prometheus:
        try:
            wait_until(lambda: prometheus.poll() or is_listening(port))
            wait_until(lambda: query('ALERTS{alertname="SpeechmillNoWorker"}'))
            assert [each["metric"]["alertname"] for each in query("ALERTS")] == [
                "SpeechmillNoWorker"
            ]
            for panel in json.loads(panels)["panels"]:
                query(panel["targets"][0]["expr"])
            assert query('speechmill_failed_jobs{code="not_found"} == 1')
            assert query(f'speechmill_waiting_audio_hours{{model="{tiny.name}"}} > 0')
            [last] = query('speechmill_schedule_last_success_timestamp_seconds{name="night"}')
            assert float(last["value"][1]) == pytest.approx(run.finished_at.timestamp(), abs=1)
        finally:
            prometheus.kill()


def test_the_doctor_passes_a_sound_service_and_gives_a_remedy_for_each_fault(cluster):
    cluster.serve("--no-worker")
    assert "fault" not in cluster.run("doctor")
    [dead] = free_ports(1)
    wrong = {
        "device": "cuda:9",
        "model": cluster.folder,
        "database_url": f"postgresql://test:secret@127.0.0.1:{dead}/x",
        "broker_url": f"redis://:secret@127.0.0.1:{dead}",
        "storage_url": WELCOME,
        "allowed_roots": cluster.folder / "unmounted",
    }
    printed = cluster.run("doctor", "--json", status=1, **wrong)
    found = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    faults = [each["check"] for each in found if each["state"] == "fault" and each["remedy"]]
    assert faults == ["device", "models", "database", "redis", "storage", "roots"]
    assert "secret" not in printed
    other = cluster.run("doctor", status=1, storage_url=cluster.folder)
    assert "not the storage of this database" in other


def documented(heading):
    """The commands that back up, and those that restore."""
    section = (ROOT / "docs/operations.md").read_text().partition(f"### {heading}")[2]
    return re.findall(r"```sh\n(.*?)```", section, re.S)[:2]


def fill(cluster):
    cluster.serve()
    client = cluster.client
    done = client.wait(client.upload(WELCOME).id).id
    client.correct(done, 1, segments=[{"index": 0, "text": "Mended by hand."}])
    unfinished = client.upload(WELCOME, {"prompt": "hold"}).id
    wait_until(lambda: client.job(unfinished).state == "running")
    return done, unfinished, client.create_key("kept", "read").key


def assert_restored(cluster, done, unfinished, key):
    (cluster.folder / "go").touch()
    cluster.serve()
    assert cluster.client.result(done).text.startswith("Mended by hand.")
    assert cluster.client.result(done, version=1).version == 1
    assert [hit.job_id for hit in cluster.client.search("mended")] == [done]
    assert cluster.client.wait(unfinished, timeout=60).state == "succeeded"
    assert cluster.http.get("/v1/jobs", headers={"Authorization": f"Bearer {key}"}).is_success


def shell(commands, folder, **environment):
    subprocess.run(["bash", "-ec", commands], cwd=folder, env=os.environ | environment, check=True)


@pytest.mark.slow
def test_one_machine_is_backed_up_while_it_runs_and_restored_elsewhere(tmp_path, tiny):
    tool("sqlite3")
    back_up, restore = documented("One machine")
    with Cluster(tmp_path, model=tiny.name, api_keys="root", lease_seconds=3) as cluster:
        made, home = fill(cluster), tmp_path / "0-serve"
        shell(back_up, tmp_path, SPEECHMILL_HOME=str(home))
        cluster.processes[0].kill()
        cluster.processes[0].wait()
        shutil.rmtree(home)
        # As if a correction had replaced the newest version between the copies.
        next(tmp_path.glob("backup/results/*/*-0.json")).unlink()
        shell(restore, tmp_path, SPEECHMILL_HOME=str(tmp_path / "1-serve"))
        assert_restored(cluster, *made)


def test_a_cluster_is_backed_up_while_it_runs_and_restored_elsewhere(cluster, postgres, s3, redis):
    def sync(source, target):
        for name in s3.names(source):
            s3.put(f"{target}/{name}", s3.get(f"{source}/{name}"))

    def of_database(commands, url):
        own = "\n".join(
            line for line in commands.splitlines() if not line.startswith("aws s3 sync")
        )
        shell(own, cluster.folder, SPEECHMILL_DATABASE_URL=str(url.set(drivername="postgresql")))

    back_up, restore = documented("A cluster")
    cluster.settings["api_keys"] = "root"
    cluster.client = type(cluster.client)(cluster.url, "root")
    made, url, storage = fill(cluster), postgres.new_database(), s3.new_prefix()
    of_database(back_up, cluster.settings["database_url"])
    sync(cluster.settings["storage_url"], storage)
    cluster.processes[0].kill()
    cluster.processes[0].wait()
    redis.client.flushall()
    of_database(restore, url)
    cluster.settings |= {"database_url": url, "storage_url": storage}
    assert_restored(cluster, *made)
