"""uvicorn, on a thread of this process."""

import socket
import threading
from collections.abc import Callable

import uvicorn

from speechmill.errors import UsageError
from speechmill_api.access.origins import is_loopback
from speechmill_api.app import create_app
from speechmill_api.playback.sound import Decoding
from speechmill_api.service import Service

_DRAIN_SECONDS = 5


def listen(host: str, port: int, *, has_keys: Callable[[], bool]) -> socket.socket:
    if not is_loopback(host) and not has_keys():
        raise UsageError(
            f"--host {host} lets other machines in, so first set SPEECHMILL_API_KEYS, "
            "or run `speechmill keys create --local`"
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family, backlog=4096)
    except OSError as error:
        raise UsageError(f"cannot listen on {host} port {port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms
    return listener


class Server:
    def __init__(self, service: Service, listener: socket.socket, decoding: Decoding) -> None:
        host, port = listener.getsockname()[:2]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        self._service = service
        config = uvicorn.Config(
            create_app(service, decoding),
            log_config=None,
            access_log=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
            backlog=4096,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()

    def check(self) -> None:
        if not self._thread.is_alive():
            raise RuntimeError("the HTTP server has stopped")

    def stop(self) -> None:
        self._service.stopping.set()
        self._server.should_exit = True
        self._thread.join(_DRAIN_SECONDS + 1)
