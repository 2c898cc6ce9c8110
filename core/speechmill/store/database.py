"""Connections, transactions and the clock, for SQLite and PostgreSQL."""

import json
import logging
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from filelock import FileLock, Timeout
from sqlalchemy import (
    JSON,
    URL,
    ColumnElement,
    Connection,
    Double,
    Engine,
    ExceptionContext,
    String,
    Table,
    any_,
    create_engine,
    event,
    literal,
    literal_column,
    make_url,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import (
    ArgumentError,
    DBAPIError,
    DisconnectionError,
    InterfaceError,
    OperationalError,
)
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from speechmill.errors import UsageError
from speechmill.settings import Settings
from speechmill.store.gate import Gate
from speechmill.store.tables import FTS_TABLE

_WAIT_SECONDS = 60
_POOL_SIZE = 5  # for transactions, and as many for single statements
_IDLE_SECONDS = 0.5
_NOTE_SECONDS = 2
_READ_ONLY = "25006"
_SETTINGS = {
    "lock_timeout": f"{_WAIT_SECONDS}s",
    "idle_in_transaction_session_timeout": f"{_WAIT_SECONDS}s",
    # A plan made for a batch of ten jobs must not be kept for a batch of a million.
    "plan_cache_mode": "force_custom_plan",
    "jit": "off",
}
# The database cannot be reached or used just now. That is no job's fault.
OUTAGES = (OperationalError, InterfaceError, PoolTimeoutError, Timeout)


def database_url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.home / "speechmill.db"))
    wrong = UsageError("SPEECHMILL_DATABASE_URL must be sqlite:///FILE or postgresql://...")
    try:
        url = make_url(_with_hosts_as_parameters(settings.database_url))
    except (ArgumentError, ValueError):
        raise wrong from None
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername != "sqlite" or url.database in (None, "", ":memory:"):
        raise wrong
    return url


def _with_hosts_as_parameters(url: str) -> str:
    """libpq takes several hosts with commas between them, which SQLAlchemy does not."""
    parts = urlsplit(url)
    user, at, hosts = parts.netloc.rpartition("@")
    if "," not in hosts:
        return url
    query = "&".join(filter(None, [*(f"host={host}" for host in hosts.split(",")), parts.query]))
    return f"{parts.scheme}://{user}{at}{parts.path or '/'}?{query}"


class Database:
    def __init__(self, url: URL) -> None:
        self.file = Path(url.database or "") if url.drivername == "sqlite" else None
        if self.file:
            self.engine = create_engine(url, connect_args={"timeout": _WAIT_SECONDS})
            self._direct = self.engine
            event.listen(self.engine, "connect", _configure_sqlite)
            seconds = "(julianday('now') - 2440587.5) * 86400"
        else:
            self.engine = _connect_postgresql(url)
            # Single statements have connections of their own, and save two round trips.
            self._direct = _connect_postgresql(url, isolation_level="AUTOCOMMIT")
            seconds = "date_part('epoch', clock_timestamp())"
        # The database's clock, so that a worker with a wrong one cannot keep or lose a lease.
        self.now: ColumnElement[float] = literal_column(f"({seconds})", Double)
        self._turns = threading.Lock() if self.file else None
        self._gate = Gate()
        self._file_lock = FileLock(f"{self.file}.lock", thread_local=False) if self.file else None

    def read(self) -> Connection:
        return self._direct.connect()

    def write_once(self) -> AbstractContextManager[Connection]:
        """For one change, which needs no transaction around it."""
        return self.write() if self.file else self._direct.connect()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        # SQLite's writers take turns on locks that are held through the commit. That is faster
        # than its own busy wait, and avoids a race between a write and a checkpoint that can
        # corrupt the log before SQLite 3.51.3.
        with self._turn(), self.engine.begin() as connection:
            if self.file:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def at_rest(self) -> AbstractContextManager[None]:
        """No transaction is under way, and none begins, so that the process can be suspended."""
        return self._gate.closed()

    def at_work(self) -> AbstractContextManager[None]:
        """For holding another lock that processes share."""
        return self._gate.passage()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._gate.passage(), self._turns or nullcontext():
            if not (lock := self._file_lock):
                yield
                return
            try:
                held = lock.acquire(_NOTE_SECONDS, 0.005)
            except Timeout:
                message = "waiting for another speechmill process, which is writing to %s"
                logging.getLogger("speechmill").warning(message, self.file)
                held = lock.acquire(_WAIT_SECONDS - _NOTE_SECONDS, 0.005)
            with held:
                yield

    def time(self, connection: Connection) -> float:
        return connection.execute(select(self.now)).scalar_one()

    def insert_many(self, connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
        if rows and (self.file or len(rows) == 1):
            connection.execute(table.insert(), rows)
        elif rows:
            _copy(connection, table, rows)

    def upsert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        return sqlite.insert(table) if self.file else postgresql.insert(table)

    def among(self, column: ColumnElement[str], keys: Sequence[str]) -> ColumnElement[bool]:
        """IN, for thousands of keys: psycopg takes them far faster as one array."""
        if self.file:
            return column.in_(keys)
        return column == any_(literal(list(keys), postgresql.ARRAY(String)))

    def scrub(self) -> None:
        """Leave nothing of deleted rows in SQLite's index, its free pages or its log."""
        if not self._file_lock:
            return
        with self._turn(), self.read() as connection:
            connection.exec_driver_sql(f"INSERT INTO {FTS_TABLE} ({FTS_TABLE}) VALUES ('optimize')")
            connection.exec_driver_sql("VACUUM")
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
                raise OperationalError(
                    None, None, OSError("a reader keeps the log from being emptied")
                )

    def close(self) -> None:
        self.engine.dispose()
        self._direct.dispose()


def _copy(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    """PostgreSQL's bulk load, which is several times as fast as INSERT."""
    from psycopg import Error

    as_json = [name for name in rows[0] if isinstance(table.c[name].type, JSON)]
    columns = ", ".join(f'"{name}"' for name in rows[0])
    statement = f"COPY {table.name} ({columns}) FROM STDIN"
    driver: Any = connection.connection.driver_connection
    try:
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            for row in rows:
                row |= {name: json.dumps(row[name]) for name in as_json if row[name] is not None}
                copy.write_row(tuple(row.values()))
    except Error as error:
        raise DBAPIError.instance(statement, None, error, Error) from error


def _connect_postgresql(url: URL, **more: Any) -> Engine:
    arguments = {
        "connect_timeout": 10,
        "tcp_user_timeout": 30_000,
        "target_session_attrs": "read-write",
    }
    arguments = {name: value for name, value in arguments.items() if name not in url.query}
    engine = create_engine(
        url, pool_size=_POOL_SIZE, max_overflow=0, connect_args=arguments, **more
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        """Not as options at startup, which PgBouncer refuses. The URL's own options go first."""
        own = " ".join(url.normalized_query.get("options", ()))
        wanted = (f"SET {name} = '{value}'" for name, value in _SETTINGS.items() if name not in own)
        connection.execute(";".join(wanted))
        connection.commit()

    @event.listens_for(engine, "handle_error")
    def notice_failover(context: ExceptionContext) -> Exception | None:
        """A primary that has become a replica is an outage, and a new connection may find one."""
        if getattr(error := context.original_exception, "sqlstate", None) != _READ_ONLY:
            return None
        context.is_disconnect = True
        return OperationalError(context.statement, None, error)

    @event.listens_for(engine, "checkout")
    def ping_if_idle(connection: Any, record: Any, _proxy: object) -> None:
        """SQLAlchemy's own pre-ping asks every time, which a busy worker cannot afford."""
        now = time.monotonic()
        if now - record.info.setdefault("used_at", now) > _IDLE_SECONDS:
            try:
                engine.dialect.do_ping(connection)
            except engine.dialect.loaded_dbapi.Error as error:
                raise DisconnectionError from error
        record.info["used_at"] = now

    return engine


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # transactions are begun by Database.write alone
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA synchronous = NORMAL")
