"""`speechmill models list`."""

import json

from speechmill.settings import Settings
from speechmill_cli import desk
from speechmill_cli.defaults import default_model
from speechmill_cli.service import offered
from speechmill_cli.terminal import say
from speechmill_models.errors import ModelError
from speechmill_models.families import PUBLISHED, title_of
from speechmill_worker.models.shelf import Shelf


def show(settings: Settings, server: str | None, as_json: bool) -> None:
    if server:
        names = [name for name in desk.connect(settings, server).models() if name != "whisper-1"]
    else:
        names = offered(settings, default_model(settings))
    uses = dict.fromkeys(names, "offered") | {names[0]: "default"}
    if not server:
        uses |= {settings.aligner: "aligner"} if settings.aligner else {}
        uses |= {name: "" for name in PUBLISHED if name not in uses}
    rows = [_row(name, use, None if server else Shelf(settings)) for name, use in uses.items()]
    if as_json:
        for row in rows:
            say(json.dumps({key: value or None for key, value in row.items()}))
        return
    table = [[key.upper() for key in rows[0]], *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        say("  ".join(map(str.ljust, cells, widths)).rstrip())


def _row(name: str, use: str, shelf: Shelf | None) -> dict[str, str]:
    family, licence = PUBLISHED.get(name.removeprefix("modelscope://").partition("@")[0], ("", ""))
    files = ""
    try:
        if shelf and (checkpoint := shelf.checkpoint_if_here(name)):
            files, family = "here", title_of(checkpoint.complete())
        elif shelf:
            files = "not pulled"
    except ModelError:
        files = "unusable"
    return {"name": name, "use": use, "family": family, "licence": licence, "files": files}
