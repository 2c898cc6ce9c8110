"""Check what the settings name. It downloads nothing, and migrates no database."""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import astuple
from importlib.util import find_spec
from typing import Literal, NamedTuple

from kombu.exceptions import KombuError
from redis import RedisError
from sqlalchemy import inspect, select
from sqlalchemy.exc import DBAPIError

from speechmill import locations
from speechmill.errors import ErrorCode, JobError, OutageError, UsageError
from speechmill.places import local
from speechmill.places.storage import Storage
from speechmill.queue.broker import check_redis
from speechmill.settings import PIPER, Settings
from speechmill.store.database import Database, database_url
from speechmill.store.tables import new_id, service
from speechmill_cli.exits import FAILED
from speechmill_cli.flags import values
from speechmill_cli.store import store_exists
from speechmill_cli.terminal.text import count, say
from speechmill_migrations.upgrade import is_current
from speechmill_models.cores import usable_cores
from speechmill_models.errors import ModelError
from speechmill_worker.catalog.catalog import Catalog

_MIN_FREE_BYTES = 1 << 30


class Finding(NamedTuple):
    state: Literal["ok", "note", "fault"]
    text: str
    remedy: str = ""


def examine(*, as_json: bool) -> int:
    settings, has_fault = values.settings(), False
    checks: dict[str, Callable[[Settings], Iterator[Finding]]] = {
        "device": _device,
        "models": _models,
        "database": _database,
        "redis": _redis,
        "storage": _storage,
        "roots": _roots,
    }
    for name, check in checks.items():
        for found in check(settings):
            has_fault |= found.state == "fault"
            if as_json:
                say(json.dumps({"check": name, **found._asdict()}))
                continue
            say(f"{found.state:<5}  {name:<8}  {found.text}")
            if found.remedy:
                say(f"{'':<15}  Remedy: {found.remedy}")
    return FAILED if has_fault else 0


def _device(settings: Settings) -> Iterator[Finding]:
    from speechmill_models.kernels.choice import choose_kernels

    remedy = (
        "check that `nvidia-smi` shows a free GPU and that torch is a CUDA build, or leave "
        "SPEECHMILL_DEVICE and SPEECHMILL_PRECISION unset"
    )
    try:
        kernels = choose_kernels(settings.device, settings.precision)
    except ModelError as error:
        yield Finding("fault", str(error), remedy)
        return
    yield Finding("ok", f"{kernels.device} in {kernels.precision}, {count(usable_cores(), 'core')}")
    if settings.device == "auto" and kernels.device.type == "cpu" and shutil.which("nvidia-smi"):
        yield Finding("note", "an NVIDIA driver is installed, but no GPU is used", remedy)


def _models(settings: Settings) -> Iterator[Finding]:
    catalog = Catalog(settings, may_download=False)
    for name in (*settings.recognizers, *settings.synthesizers):
        try:
            if name == PIPER and not find_spec("piper"):
                remedy = "to speak texts, run pip install 'speechmill[piper]'"
                yield Finding("note", "Piper is not installed", remedy)
                continue
            auto = catalog.auto_models(name)
            for member in dict.fromkeys(astuple(auto)) if auto else [name]:
                yield _model(catalog, member)
        except ModelError as error:
            remedy = f"correct SPEECHMILL_MODEL, or see `speechmill models check {name}`"
            yield Finding("fault", str(error), remedy)


def _model(catalog: Catalog, name: str) -> Finding:
    if not catalog.has(name):
        is_offline = os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on")
        remedy = f"run `speechmill models pull {name}`, which also checks the name"
        text = f"{name} is not on this machine, so its first job must download it"
        return Finding("fault" if is_offline and name != PIPER else "note", text, remedy)
    if not (catalog.is_piper(name) or catalog.is_kokoro(name)):
        catalog.checkpoint(name, with_tokenizer=False).complete().tensor_files()
    return Finding("ok", f"{name} is here")


def _database(settings: Settings) -> Iterator[Finding]:
    try:
        database = Database(url := database_url(settings))
        name = database.file or url.render_as_string(hide_password=True)
        if database.file:
            local.check_writable(database.file.parent)
        if not store_exists(settings):
            yield Finding("ok", f"{name} will be made by the first run")
            return
        with database.read() as connection:
            later = "" if is_current(connection) else ", and is migrated at the next start"
        yield Finding("ok", f"{name} answers{later}")
    except UsageError as error:
        yield Finding("fault", str(error), "correct SPEECHMILL_DATABASE_URL")
    except (DBAPIError, JobError) as error:
        remedy = "start its server, or correct SPEECHMILL_DATABASE_URL or SPEECHMILL_HOME"
        yield Finding("fault", " ".join(str(getattr(error, "orig", error)).split()), remedy)


def _redis(settings: Settings) -> Iterator[Finding]:
    if not settings.broker_url:
        yield Finding("ok", "none is set, and only separate workers need it")
        return
    try:
        check_redis(settings.broker_url)
        yield Finding("ok", "it answers")
    except (KombuError, RedisError, OSError, UsageError) as error:
        remedy = "start Redis, or correct the host and the password in SPEECHMILL_BROKER_URL"
        yield Finding("fault", str(error), remedy)


def _storage(settings: Settings) -> Iterator[Finding]:
    storage, name = Storage.of(settings), locations.display(settings.storage_root)
    try:
        if locations.is_s3(settings.storage_root):
            storage.check(new_id())
        else:
            local.check_writable(folder := locations.to_path(settings.storage_root))
            existing = next(path for path in (folder, *folder.parents) if path.exists())
            if (free := shutil.disk_usage(existing).free) < _MIN_FREE_BYTES:
                yield Finding("note", f"only {free / 1e6:,.0f} MB are free", "make room there")
        if (owner := _service_id(settings)) and not storage.is_marked(owner):
            remedy = "give SPEECHMILL_STORAGE_URL the value that `speechmill serve` has"
            yield Finding("fault", f"{name} is not the storage of this database", remedy)
        else:
            yield Finding("ok", f"{name} can be written")
    except JobError as error:
        yield _of_place(error, "SPEECHMILL_STORAGE_URL")


def _service_id(settings: Settings) -> str | None:
    """None also if the database has a fault, which its own check tells."""
    try:
        if not store_exists(settings):
            return None
        with Database(database_url(settings)).read() as connection:
            has_table = inspect(connection).has_table(service.name)
            return connection.execute(select(service.c.id)).scalar() if has_table else None
    except (UsageError, DBAPIError):
        return None


def _roots(settings: Settings) -> Iterator[Finding]:
    if not settings.allowed_roots:
        yield Finding("ok", "none are set, so a server takes only uploads")
    places = Storage.of(settings).places
    for root in settings.allowed_roots:
        name = locations.display(root)
        try:
            if locations.is_web(root):
                yield Finding("ok", f"{name} is on the web, and was not asked")
                continue
            if locations.is_s3(root):
                next(places.s3.listing(locations.as_folder(root)), None)
            elif not locations.to_path(root).is_file():
                places.names_in(locations.to_path(root))
            yield Finding("ok", f"{name} can be listed")
        except OSError as error:
            fault = JobError(JobError.from_read(error).code, f"{name}: {error.strerror}")
            yield _of_place(fault, "SPEECHMILL_ALLOWED_ROOTS")
        except JobError as error:
            yield _of_place(error, "SPEECHMILL_ALLOWED_ROOTS")


def _of_place(error: JobError, setting: str) -> Finding:
    remedy = f"make or mount that place, or correct {setting}"
    if isinstance(error, OutageError):
        remedy = "start that server, or correct AWS_ENDPOINT_URL or the AWS credentials"
    elif error.code == ErrorCode.PERMISSION_DENIED:
        remedy = f"give this user, or these AWS credentials, access to it, or correct {setting}"
    return Finding("fault", error.message, remedy)
