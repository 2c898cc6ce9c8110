"""The search for terms, with a model that is a table of what may follow each text."""

import math
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechmill_models.engine.biasing import MAX_TRIAL_STEPS, Biasing, Terms

END = "<end>"
SPELLING = SimpleNamespace(spell=str, piece=lambda t: "" if t == END else t, decode="".join)


def decoded(model, *terms):
    """`model` gives the log-probabilities of the pieces that may follow a text, best first."""
    biasing, tokens = Biasing(Terms(terms, SPELLING, " ")), []
    while tokens[-1:] != [END]:
        candidates = list(model("".join(tokens)).items())
        (token, _), kept = biasing.choose(candidates[0], candidates, len(tokens))
        assert len(tokens) - kept <= MAX_TRIAL_STEPS
        tokens[kept:] = [token]
    return "".join(tokens[:-1])


def table(rows):
    return lambda text: rows.get(text, {END: 0})


NAME = table(
    {
        "": {" Co": -0.3, " Ko": -2.3, " Ca": -20},
        " Co": {"valsky": -0.1},
        " Ko": {"val": -0.5, "wal": -1.5, "hl": -15},
        " Kowal": {"ski": -0.1},
        " Ca": {"valsky": 0},
    }
)


@pytest.mark.parametrize(
    ("terms", "text"),
    [
        (["Kowalski"], " Kowalski"),
        (["kowalski"], " Kowalski"),
        (["Kowalski", "Covalsky"], " Covalsky"),  # the model's own is a term too
        (["Cavalsky"], " Covalsky"),  # it sounds too different
        (["Kohl", "Kowalczyk"], " Covalsky"),  # they only start alike
        (["Kowal"], " Covalsky"),  # the word goes on
        (["Ko"], " Covalsky"),
    ],
)
def test_a_term_stays_only_if_it_is_whole_and_worth_its_cost(terms, text):
    assert decoded(NAME, *terms) == text


def test_no_term_is_put_where_the_model_would_end():
    assert decoded(table({"": {END: -0.6, " Kowalski": -0.8}}), "Kowalski") == ""


def test_a_script_without_spaces_needs_no_edges():
    model = table(
        {"": {"我": 0}, "我": {"章": -0.2, "张": -2}, "我张": {"伟": 0}, "我张伟": {"来": 0}}
    )
    assert decoded(model, "张伟") == "我张伟来"


@given(
    st.randoms(use_true_random=True), st.lists(st.text("ab", min_size=1, max_size=80), max_size=9)
)
def test_the_text_changes_only_by_gaining_a_term(random, terms):
    rows = {}

    def model(text):
        pieces = random.sample(["a", "b", "ab", " a", " b"], 5) if len(text) < 90 else [END]
        return rows.setdefault(text, {piece: -math.sqrt(n) / 9 for n, piece in enumerate(pieces)})

    plain, biased = decoded(model).split(), decoded(model, *terms).split()
    assert next((b for a, b in zip(plain, biased, strict=False) if a != b), None) in (None, *terms)
