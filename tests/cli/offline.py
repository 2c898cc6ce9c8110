"""The real command, which dies if it so much as looks up a host."""

import os
import sys


def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print(f"the network was used: {event} {arguments}", file=sys.stderr, flush=True)
        os._exit(99)


if __name__ == "__main__":
    sys.addaudithook(watch)
    from speechmill_cli.main import app

    app(prog_name="speechmill")
