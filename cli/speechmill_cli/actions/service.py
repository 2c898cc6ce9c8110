"""`speechmill serve` and `speechmill worker`: wire the parts together and run until stopped."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cache, partial
from typing import Any, BinaryIO

from kombu.exceptions import KombuError
from redis import RedisError

from speechmill.errors import JobError, UsageError
from speechmill.formats.headerless import Headerless
from speechmill.logs import log, use_json
from speechmill.places.storage import Storage
from speechmill.queue.broker import check_redis
from speechmill.schemas.responses import Voice
from speechmill.settings import AUTO, Settings, model_name
from speechmill.store.access.keys import Keys
from speechmill.store.database import Database
from speechmill.store.identity import service_id
from speechmill.store.results.results import Results
from speechmill.store.tables import new_id
from speechmill_cli.exits import FAILED, RunError, leave
from speechmill_cli.store import open_store, store_exists
from speechmill_worker.catalog.auto import offered_recognizers

_CHECK_SECONDS = 0.25
_STOP_SECONDS = 20


class _Decoding:
    """Lends the API the worker's decoder, which is loaded only once someone listens."""

    def whole(self, file: BinaryIO, form: Headerless | None, tracks: str | None) -> Iterator[Any]:
        """Of several tracks, the first."""
        from speechmill_worker.audio.decode.decoder import Decoder
        from speechmill_worker.audio.decode.headerless import lacks_header, with_header
        from speechmill_worker.audio.decode.track_choice import chosen_tracks
        from speechmill_worker.audio.samples import plain_mix

        with ExitStack() as stack:
            if form and lacks_header(file):
                file = stack.enter_context(with_header(file, form, math.inf, lambda: None))
            blocks = Decoder(file, math.inf, track=chosen_tracks(file, tracks)[0]).channel_blocks()
            yield from (plain_mix(block) for block in blocks if block.size)

    def mono(self, frames: Iterable[Any]) -> Iterator[Any]:
        from speechmill_worker.audio.samples import Converter, plain_mix

        converter = Converter()
        for frame in frames:
            yield from map(plain_mix, converter.push(frame))
        yield from map(plain_mix, converter.flush())


def serve(settings: Settings, host: str, port: int, *, with_worker: bool) -> None:
    from speechmill_api.server import Server, listen
    from speechmill_api.service import Service
    from speechmill_worker.scheduler.tasks import start_scheduler

    listener = listen(host, port, has_keys=partial(_has_keys, settings))
    models = offered_recognizers(settings)
    with ExitStack() as stack:
        database, storage = _open(stack, settings, is_api=True)
        checks: list[Callable[[], None]] = []
        service = Service(
            settings,
            database,
            storage,
            models,
            lambda: with_worker and not checks,
            partial(_voices, settings),
        )
        server = Server(service, listener, _Decoding())
        stack.callback(server.stop)
        for task in start_scheduler(settings, database, storage, models[0]):
            stack.callback(task.stop, 0)
        log("serving", url=server.url, models=models)
        if with_worker:
            checks.append(
                _start_worker(stack, settings, database, storage, [*models, *settings.synthesizers])
            )
        _run_until_stopped(lambda: [check() for check in (server.check, *checks)])


def _has_keys(settings: Settings) -> bool:
    if settings.api_keys or not store_exists(settings):
        return bool(settings.api_keys)
    with open_store(settings) as database:
        return Keys(database).exist()


def _voices(settings: Settings) -> list[Voice]:
    from speechmill_worker.catalog.catalog import Catalog

    return [voice for name in settings.synthesizers for voice in Catalog(settings).voices(name)]


def work(settings: Settings, names: Sequence[str]) -> None:
    if settings.broker_url is None or not store_exists(settings):
        raise UsageError(
            "a separate worker needs the server's SPEECHMILL_BROKER_URL, SPEECHMILL_DATABASE_URL "
            "and SPEECHMILL_STORAGE_URL. On one machine, `speechmill serve` has a worker built in."
        )
    models = list(dict.fromkeys(map(model_name, names))) or [
        *offered_recognizers(settings),
        *settings.synthesizers,
    ]
    with ExitStack() as stack:
        database, storage = _open(stack, settings, is_api=False)
        _run_until_stopped(_start_worker(stack, settings, database, storage, models))


def _open(stack: ExitStack, settings: Settings, *, is_api: bool) -> tuple[Database, Storage]:
    use_json()
    if settings.broker_url:
        with suppress(KombuError, RedisError, OSError):  # a service waits for one that is down
            check_redis(settings.broker_url)
    database, storage = stack.enter_context(open_store(settings)), Storage.of(settings)
    try:
        storage.check(new_id())
        service_id(database, storage, is_api=is_api)
    except JobError as error:
        raise UsageError(f"SPEECHMILL_STORAGE_URL: {error.message}") from error
    return database, storage


def _start_worker(
    stack: ExitStack, settings: Settings, database: Database, storage: Storage, names: list[str]
) -> Callable[[], None]:
    from speechmill_cli.run.loading import listener_of, load
    from speechmill_models.engine.loop import Engine
    from speechmill_worker.catalog.catalog import Catalog
    from speechmill_worker.catalog.loaded_model import LoadedModel
    from speechmill_worker.catalog.served_model import ServedModel
    from speechmill_worker.runtime.worker import Worker, WorkerError
    from speechmill_worker.synthesis.synthesizer import Synthesizer
    from speechmill_worker.transcription.pool import RecognizerPool
    from speechmill_worker.transcription.transcriber import Transcriber

    models: dict[str, ServedModel[LoadedModel]] = {}
    catalog, results = (
        Catalog(settings, lambda line: log("model_fetching", detail=line)),
        Results(database),
    )
    default = settings.recognizers[0] if settings.model or settings.models else names[0]
    pool = RecognizerPool(Engine(), catalog)
    # The Whispers that are offered only because auto has them are fetched when a job needs them.
    lazy = (
        set(offered_recognizers(settings)[1:]) - set(settings.recognizers) if AUTO in names else ()
    )

    speakers = [
        name
        for name in names
        if name in settings.synthesizers or (name not in lazy and catalog.speaks(name))
    ]
    recognizers = {
        name: Transcriber(
            catalog.recognizers(name, with_tokenizer=name == default), pool, settings, results
        )
        for name in names
        if name not in speakers
    }

    @cache
    def find_listener() -> Transcriber:
        return next(iter(recognizers.values()), None) or listener_of(catalog, pool, results)

    for name in names:
        models[name] = recognizers.get(name) or Synthesizer(
            catalog.synthesizer(name), pool.engine, settings, results, storage, find_listener
        )
        if name not in lazy:
            log("model_loading", model=name)
            load(models[name])
    worker = Worker(settings, database, storage, models)
    stack.callback(worker.stop)
    log("worker_ready", worker_id=worker.id, device=models[names[0]].device, models=names)

    def check() -> None:
        try:
            worker.check()
        except WorkerError as error:
            raise RunError(str(error)) from error

    return check


def _run_until_stopped(check: Callable[[], object]) -> None:
    try:
        while True:
            check()
            time.sleep(_CHECK_SECONDS)
    finally:
        log("stopping")
        threading.Timer(_STOP_SECONDS, leave, [FAILED]).start()  # a server may be frozen
