"""The real command, in which Piper cuts pieces short as DAMAGE says: word=times, or word=always."""

import os
from collections import Counter
from dataclasses import replace

from speechmill_cli.main import app
from speechmill_models.families.piper import runner

ORDERS = dict(order.split("=") for order in os.environ["DAMAGE"].split())
speak, counts = runner._speak, Counter()


def damaged(request, graph):
    result = speak(request, graph)
    for word, times in ORDERS.items():
        counts[word] += word in request.text
        if word in request.text and (times == "always" or counts[word] <= int(times)):
            return replace(result, audio=result.audio[: len(result.audio) // 2])
    return result


if __name__ == "__main__":
    runner._speak = damaged
    app(prog_name="speechmill")
