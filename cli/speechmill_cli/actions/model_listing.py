"""`speechmill models list` and `speechmill voices`."""

import json

from speechmill.errors import UsageError
from speechmill.settings import AUTO, KOKORO, PIPER, Settings, model_name
from speechmill_cli.server import connect
from speechmill_cli.terminal.text import say
from speechmill_models.errors import ModelError
from speechmill_models.families.campplus import files as campplus
from speechmill_models.families.table import OUTETTS_LICENCE, PUBLISHED, title_of
from speechmill_models.text.spelling import primary
from speechmill_worker.catalog.auto import MEMBERS, offered_recognizers
from speechmill_worker.catalog.catalog import Catalog
from speechmill_worker.catalog.speaker_model import SPEAKERS


def show(settings: Settings, server: str | None, as_json: bool) -> None:
    if server:
        client = connect(settings, server)
        names, speaking = client.models()[:-1], client.models("synthesize")[:-1]  # less OpenAI's
    else:
        names, speaking = offered_recognizers(settings), settings.synthesizers
    uses = dict.fromkeys([*names, *speaking], "offered") | {names[0]: "default"}
    uses |= dict.fromkeys(speaking[:1], "default voice")
    if not server:
        uses |= {settings.aligner: "aligner"} if settings.aligner else {}
        uses |= {name: "part of auto" for name in MEMBERS if AUTO in uses and name not in uses}
        uses |= {name: "" for name in PUBLISHED if name not in uses}
    rows = [
        _row(name, use, None if server else Catalog(settings, may_download=False))
        for name, use in uses.items()
    ]
    if not server:
        is_here = settings.speaker_model or campplus.cached_file().is_file()
        rows.append(
            {"name": SPEAKERS, "use": "speakers", "family": campplus.TITLE}
            | {"licence": campplus.LICENCE, "files": "here" if is_here else "not pulled"}
        )
    _print(rows, as_json)


def show_voices(
    settings: Settings, server: str | None, model: str | None, language: str | None, as_json: bool
) -> None:
    if server:
        voices = [
            each for each in connect(settings, server).voices() if model in (None, each.model)
        ]
    else:
        names = [model_name(model)] if model else [*settings.synthesizers, KOKORO, PIPER]
        voices = [each for name in dict.fromkeys(names) for each in Catalog(settings).voices(name)]
    rows = [
        {name: value or "" for name, value in voice}
        for voice in voices
        if not language or voice.language in (None, primary(language))
    ]
    if not rows:
        raise UsageError("no such voice is known; `speechmill models list` shows the models")
    _print(rows, as_json)


def _print(rows: list[dict[str, str]], as_json: bool) -> None:
    if as_json:
        for row in rows:
            say(json.dumps({key: value or None for key, value in row.items()}))
        return
    table = [[key.upper() for key in rows[0]], *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        say("  ".join(map(str.ljust, cells, widths)).rstrip())


def _row(name: str, use: str, catalog: Catalog | None) -> dict[str, str]:
    family, licence = PUBLISHED.get(name.removeprefix("modelscope://").partition("@")[0], ("", ""))
    files = ""
    try:
        if catalog and not catalog.has(name):
            files = "not pulled"
        elif catalog and catalog.auto_models(name):
            files = "here"
        elif catalog and catalog.is_piper(name):
            files, (family, licence) = "here", PUBLISHED[PIPER]
        elif catalog and catalog.is_kokoro(name):
            files, (family, licence) = "here", PUBLISHED[KOKORO]
        elif catalog:
            checkpoint = catalog.checkpoint(name, with_tokenizer=False)
            files, family = "here", title_of(checkpoint.complete())
            licence = licence or (OUTETTS_LICENCE if family == "OuteTTS" else "")
    except ModelError:
        files = "unusable"
    return {"name": name, "use": use, "family": family, "licence": licence, "files": files}
