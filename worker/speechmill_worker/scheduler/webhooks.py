"""Deliver the outbox, signed as Standard Webhooks."""

import logging
import random
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime

import httpx
from standardwebhooks import Webhook

from speechmill.logs import log
from speechmill.places.access import allows_webhook
from speechmill.settings import Settings
from speechmill.store.batches.outbox import Message, Outbox

_WAITS_SECONDS = (2, 10, 60, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400)
_TIMEOUT_SECONDS = 15
_MAX_AT_ONCE = 16


class Sender:
    def __init__(self, outbox: Outbox, settings: Settings) -> None:
        self._outbox = outbox
        self._hosts = settings.webhook_hosts
        self._signers = [Webhook(secret) for secret in settings.webhook_secrets]
        self._client = httpx.Client(timeout=_TIMEOUT_SECONDS)
        self._pool = ThreadPoolExecutor(_MAX_AT_ONCE, "webhook")
        self._sending: list[Future[None]] = []

    def send_due(self) -> None:
        self._outbox.collect()
        if not self._signers:  # they wait for a replica that can sign them
            return
        self._sending = [future for future in self._sending if not future.done()]
        room = 2 * _MAX_AT_ONCE - len(self._sending)
        for message in self._outbox.take(room, 6 * _TIMEOUT_SECONDS):
            self._sending.append(self._pool.submit(self._deliver, message))

    def _deliver(self, message: Message) -> None:
        outcome = self._post(message)
        facts = {"webhook_id": message.id, "outcome": outcome, "num_tries": message.num_tries}
        if isinstance(outcome, int) and 200 <= outcome < 300:
            log("webhook_delivered", **facts)
            self._outbox.remove(message)
        elif outcome == httpx.codes.GONE or message.num_tries > len(_WAITS_SECONDS):
            log("webhook_given_up", logging.ERROR, **facts)
            self._outbox.remove(message)
        else:
            log("webhook_failed", logging.WARNING, **facts)
            wait_seconds = _WAITS_SECONDS[message.num_tries - 1] * random.uniform(0.8, 1.2)
            self._outbox.postpone(message, wait_seconds)

    def _post(self, message: Message) -> int | str:
        """The answer's status, or why there is none. A redirect is not followed."""
        if not allows_webhook(message.url, self._hosts):
            return "the host is no longer in SPEECHMILL_WEBHOOK_HOSTS"
        now = datetime.now(UTC).replace(microsecond=0)
        signatures = (signer.sign(message.id, now, message.body) for signer in self._signers)
        headers = {
            "content-type": "application/json",
            "webhook-id": message.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(signatures),
        }
        try:
            with self._client.stream(
                "POST", message.url, content=message.body, headers=headers
            ) as r:
                return r.status_code
        except httpx.HTTPError as error:
            return repr(error)
