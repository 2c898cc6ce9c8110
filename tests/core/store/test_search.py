import random
import time
from datetime import timedelta

import pytest
from sqlalchemy import func, select

from speechmill.schemas.search import Filters
from speechmill.store.job_control import JobControl
from speechmill.store.results.trash import Trash
from speechmill.store.search import hits, matching
from speechmill.store.search.hits import Search
from speechmill.store.search.query import Query
from speechmill.store.search.words import find_words, words_of
from speechmill.store.tables import segments

SAID = {
    "fr.wav": "L'Été dernier, Zoë a vendu 1,250 œufs.|C'est vrai ?",
    "de.wav": "Die STRASSE nach Köln",
    "zh.wav": "我們明天去北京大學|开会",
    "ja.wav": "東京タワーでｺｰﾋｰを飲みました。",
    "ko.wav": "서울에서 만나요",
    "ar.wav": "مَرْحَبًا بالعالم",
    "en.wav": "To be or not|to be, near the e-mail: 100% sure.|Привет, ΟΔΌΣ",
}
ASKED = {
    "ete": "fr",
    "L\u2019E\u0301TE\u0301": "fr",
    "zoe oeufs 1250": "fr",
    "straße koln": "de",
    "北京": "zh",
    "我们": "zh",
    "大学开会": "zh",
    "東京": "ja",
    "コーヒー": "ja",
    "飲み": "ja",
    "서울": "ko",
    "مرحبا": "ar",
    "привет οδος": "en",
    '"to be or not to be"': "en",
    "\u201cor not\u201d": "en",
    "or not to be near": "en",
    "NOT or": "en",
    "e-mail": "en",
    'sure*) "100%': "en",
    "near\0'sure':*&|!\\": "",
    '"not or"': "",
    "京北": "",
    "sur": "",
    "köln ete": "",
    '"" * - ¤ §': "",
    "": "",
}


def test_accents_case_scripts_and_odd_characters(nights):
    for name, text in SAID.items():
        nights.put(name, text)
    nights.plain_batch()
    found = {text: " ".join(name[:2] for name, _ in nights.found(text)) for text in ASKED}
    assert found == ASKED


def test_a_hit_says_where_and_when(nights):
    path = nights.put("a.wav", "Hello.|So 🙂 the Café|opens late.|Bye.")
    batch = nights.plain_batch()
    [hit] = Search(nights.database).find('"cafe opens"').items
    assert (hit.source, hit.batch_id, hit.start, hit.end) == (str(path), batch.id, 1, 2.5)
    assert hit.job_id == nights.jobs(batch)["a.wav"].job_id
    assert [hit.text[start:end] for start, end in hit.highlights] == ["Café opens"]


def test_filters(nights):
    nights.put("one/a.wav", "word a")
    nights.put("two/b.wav", "word b")
    one, two = (nights.plain_batch(source=str(nights.source / name)) for name in ("one", "two"))
    both = nights.plain_batch()
    a, b = ("a.wav", "word a"), ("b.wav", "word b")
    assert [nights.found("word", batch=x.id) for x in (one, two, both)] == [[a], [b], [b, a]]
    assert [nights.found("word", language=code) for code in ("en", "de")] == [[b, a], []]


def test_redone_deleted_and_expired_jobs_leave_no_hits(nights):
    nights.put("a.wav", "old word")
    nights.put("b.wav", "other word")
    first = nights.plain_batch()
    nights.put("a.wav", "new word")
    nights.plain_batch()
    assert nights.found("old") == nights.found("old", batch=first.id) == []
    again = nights.plain_batch(options={"prompt": "Another way."})
    assert sorted(nights.found("word")) == [("a.wav", "new word"), ("b.wav", "other word")]
    for batch in nights.reader.newest_batches(None, None, 9, ()):
        JobControl(nights.database).delete(nights.jobs(batch)["b.wav"].job_id)
    [hit] = Search(nights.database).find("word").items
    assert (hit.text, hit.batch_id) == ("new word", again.id)
    Trash(nights.database, nights.storage).expire(-1)
    assert nights.found("word") == []
    with nights.database.read() as connection:
        assert connection.scalar(select(func.count()).select_from(segments)) == 0


@pytest.mark.parametrize("max_seconds", [60, 0])
def test_pages_hold_just_what_a_plain_scan_finds(nights, monkeypatch, max_seconds):
    monkeypatch.setattr(hits, "_MAX_SECONDS", max_seconds)
    rng, vocabulary = random.Random(max_seconds), ["a", "Bé", "c,", "北", "京"]
    files = {
        f"{number}.wav": [" ".join(rng.choices(vocabulary, k=rng.randint(1, 5))) for _ in range(9)]
        for number in range(5)
    }
    for name, texts in files.items():
        nights.put(name, "|".join(texts))
    nights.plain_batch()

    def scan(phrase):
        for name, texts in reversed(files.items()):
            for place, text in enumerate(texts):
                rest = words_of(" ".join(texts[place:]))
                if any(rest[n : n + len(phrase)] == phrase for n in range(len(text.split()))):
                    yield name, place

    def paged(text):
        cursor = None
        while True:
            page = Search(nights.database).find(text, limit=7, cursor=cursor)
            yield from ((hit.source.rpartition("/")[2], hit.start) for hit in page.items)
            if not (cursor := page.next_cursor):
                return

    for _ in range(25):
        words = " ".join(rng.choice(list(files.values()))).split()
        phrase = " ".join(words[rng.randrange(len(words)) :][: rng.randint(1, 11)])
        assert list(paged(f'"{phrase}"')) == list(scan(words_of(phrase))), phrase


def test_hits_are_found_far_back_and_where_they_crowd(nights, monkeypatch):
    monkeypatch.setattr(matching, "_MAX_SORTED", 30)
    names = [f"{number:03}.wav" for number in range(110)]
    for number, name in enumerate(names):
        nights.put(
            name, f"{number}|" + "|".join(["word"] * (5 if number < 25 else number % 9 == 0))
        )
    nights.plain_batch()
    hits = [name for name, _ in nights.found("word", limit=1000)]
    assert hits == [*names[108:24:-9], *(name for name in names[24::-1] for _ in range(5))]


def test_a_touched_file_keeps_its_translation(nights):
    nights.put("a.wav", "word")
    first = nights.plain_batch()
    nights.plain_batch(options={"task": "translate"})
    nights.put("a.wav", "word", age=10)
    nights.plain_batch()
    assert [len(nights.found("word", batch=batch)) for batch in (None, first.id)] == [2, 1]


def test_a_slow_job_on_a_replaced_file_does_not_bring_its_text_back(nights):
    def overtaken():
        nights.put("draft", "new word").rename(nights.source / "a.wav")
        time.sleep(0.002)  # SQLite's clock counts milliseconds
        nights.plain_batch(output=str(nights.folder / "other"))

    nights.put("a.wav", "old word")
    nights.meanwhile["old word"] = overtaken
    assert nights.plain_batch().counts.succeeded == 1
    assert nights.found("word") == [("a.wav", "new word")]


def test_other_forms_prefixes_and_exact_quotes(nights):
    nights.put("a.wav", "The keepers lit it|A keeper was running|Lighthouses, lightly")
    nights.plain_batch()
    asked = [
        "keeper",
        '"keeper"',
        "keepers run",
        "light*",
        "light",
        "li*",
        "keep* LIT",
        '"the keeper"',
    ]
    found = [[hit.start for hit in nights.hits(text)] for text in asked]
    assert found == [[0, 1], [1], [1], [2], [2], [], [0], []]
    [hit] = nights.hits("lighth*")
    assert hit.highlights == [(0, 11)]


def test_a_word_is_stemmed_by_its_segment_s_language():
    query, words = Query.parse("Kindern chantée"), find_words("Das Kind, ils chantaient")
    spans = [
        [phrase.weights(words, 4, code) for phrase in query.phrases] for code in ("de", "fr", "ko")
    ]
    assert [[list(each) for each in some] for some in spans] == [
        [[(4, 8)], []],
        [[], [(14, 24)]],
        [[], []],
    ]


def test_the_best_hits_come_first_and_paging_still_gives_all(nights, monkeypatch):
    nights.put("a.wav", "a long line in which one keeper is named|keeper keeper|keepers|keeper")
    nights.plain_batch()
    assert [hit.start for hit in nights.hits("keeper", order="relevance")] == [1, 3, 2, 0]
    monkeypatch.setattr(hits, "_RANKED", 3)
    starts, cursor = [], None
    while cursor or not starts:
        page = Search(nights.database).find("keeper", Filters(order="relevance"), 2, cursor)
        starts, cursor = starts + [hit.start for hit in page.items], page.next_cursor
    assert starts == [1, 2, 0, 3]


def test_folders_and_days(nights):
    for name in ("one/a.wav", "one two/b.wav", "One/c.wav"):
        nights.put(name, f"word {name}")
    nights.plain_batch()
    assert nights.found("word", folder=f"{nights.source}/one/") == [("a.wav", "word one/a.wav")]
    assert len(nights.found("word", folder=f"{nights.source}/one two")) == 1
    day = max(hit.transcribed_at for hit in nights.hits("word")).date()
    spans = [{"until": day}, {"until": day - timedelta(2)}, {"since": day + timedelta(1)}]
    assert [len(nights.found("word", **span)) for span in spans] == [3, 0, 0]
