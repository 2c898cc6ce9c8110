"""A TCP relay on loopback that can be cut, so that a server is away and loses nothing."""

import socket
import threading
from contextlib import suppress

from harness.servers import free_ports


class Relay:
    def __init__(self, target_port):
        [self.port], self._target = free_ports(1), ("127.0.0.1", target_port)
        self.url, self._open = f"http://127.0.0.1:{self.port}", set()
        self.start()

    def start(self):
        listener = socket.create_server(("127.0.0.1", self.port), backlog=1024)
        self._open.add(listener)
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()

    def kill(self):
        for each in list(self._open):
            self._end(each)

    close = kill

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                pair = listener.accept()[0], socket.create_connection(self._target)
                self._open.update(pair)
                for ends in (pair, pair[::-1]):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
        self._end(source)
        self._end(sink)

    def _end(self, each):
        self._open.discard(each)
        with each, suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
