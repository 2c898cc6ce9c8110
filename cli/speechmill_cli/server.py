"""Reach a server for a command."""

from speechmill.client.client import Client
from speechmill.errors import UsageError
from speechmill.settings import Settings


def connect(settings: Settings, url: str | None) -> Client:
    """A server that is not there is said at once. One that goes away later is waited for."""
    try:
        with Client(url or settings.server_url, settings.api_key, retry_seconds=0) as probe:
            probe.models()
        return Client(url or settings.server_url, settings.api_key, retry_seconds=300)
    except ValueError as error:
        raise UsageError(f"--server: {error}") from error
