"""Find a source's outputs where their name has its language, and no ledger says which that is."""

from speechmill import locations
from speechmill.errors import JobError
from speechmill.naming import LANGUAGE, UNKNOWN, with_language
from speechmill.outputs.files import Outputs
from speechmill.places.places import Places
from speechmill.transcript.languages import NAMES
from speechmill.transcript.options import AnyOptions


def find_place(places: Places, destination: str, source: str, options: AnyOptions) -> str | None:
    """None if there are none yet."""
    if LANGUAGE not in destination:
        return destination
    name = locations.display(source).rpartition("/")[2]
    for place in _with_json(places, destination):
        if found := Outputs(places, place).described:
            made = found.transcript.provenance
            theirs = made.source.rpartition("/")[2], made.options.tracks, made.options.task
            if theirs == (name, options.tracks, options.task):
                return place
    return None


def _with_json(places: Places, destination: str) -> list[str]:
    possible = [with_language(destination, code) for code in (*NAMES, UNKNOWN)]
    if locations.is_local(destination):
        return [place for place in possible if places.exists(f"{place}.json")]
    keys: set[str] = set()
    try:
        keys = {item.key for item in places.s3.listing(destination.partition(LANGUAGE)[0])}
    except JobError as error:  # a bucket may allow writing and not looking
        if error.may_pass:
            raise
    return [place for place in possible if f"{locations.split_s3(place)[1]}.json" in keys]
