import subprocess
import sys

import pytest

HEAVY = {"torch", "numba", "transformers"}
SERVERS = {"celery", "sqlalchemy", "pydantic", "av"}


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        (
            "speechmill_cli.main",
            HEAVY | SERVERS - {"pydantic"} | {"numpy"},
        ),  # what keeps --help quick
        ("speechmill_cli.run.batch, speechmill_cli.run.dry_run", HEAVY),
        (
            "speechmill_cli.actions.service, speechmill_api.server, "
            "speechmill_worker.scheduler.tasks",
            HEAVY | {"av"},
        ),
        ("speechmill.client.client", HEAVY | {"celery", "sqlalchemy", "av", "numpy"}),
        (
            "speechmill.queue.dispatcher, speechmill_migrations.upgrade",
            HEAVY | {"speechmill_models"},
        ),
        (
            "speechmill_models.families.whisper.runner",
            SERVERS | {"speechmill", "numba", "transformers"},
        ),
    ],
)
def test_a_part_loads_only_what_it_needs(modules, absent):
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert absent.isdisjoint(loaded)
