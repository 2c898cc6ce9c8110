import numpy as np

from harness.media import EXAMPLES, SPOKEN, decode, encode, word_errors


def test_the_files_ranked_worst_hold_most_of_the_word_errors(command, tmp_path):
    rng, spoken = np.random.default_rng(0), {}
    for source in ("welcome.mp3", "voicemail.opus"):
        audio = decode(EXAMPLES / source)[0]
        for decibels in (40, 30, 20, -7):
            noise = rng.standard_normal(len(audio)) * audio.std() * 10 ** (-decibels / 20)
            spoken[name := f"{source}{decibels}.wav"] = SPOKEN[source]
            encode(tmp_path / "in" / name, (audio + noise) / 4)

    printed = command("in", "-o", "out", "--language", "en", "--report", "report.jsonl")
    lines = sorted(command.lines("report.jsonl"), key=lambda line: line["rank"])
    names = [line["source"].rpartition("/")[2] for line in lines]
    errors = [
        word_errors(spoken[name], command.json(f"out/{name}.json")["text"])
        * len(spoken[name].split())
        for name in names
    ]
    assert sum(errors[:2]) > 0.7 * sum(errors) > 3
    assert printed.partition("Listen first: ")[2].startswith(f"in/{names[0]} (doubt ")

    printed = command("in", "-o", "out", "--language", "en", "--report", "again.jsonl")
    assert "(8 done already)" in printed
    assert command.lines("again.jsonl") == command.lines("report.jsonl")
