"""Real Piper and whisper-tiny, with pieces that are damaged on their way out of the model."""

import json

from harness.cluster import Cluster

TEXT = (
    "The ferry leaves the harbour at seven in the morning. "
    "A lantern hung above the kitchen door all through the winter. "
    "Nobody could remember who had planted the orchard behind the old school."
)


def test_a_damaged_piece_is_made_again_and_flagged_if_it_stays_so(tmp_path, tiny):
    (tmp_path / "a.txt").write_text(TEXT)
    damage = {"DAMAGE": "lantern=1 orchard=always"}
    with Cluster(tmp_path, "tests.cli.damaging", damage, model=tiny.name) as cluster:
        printed = cluster.run("synthesize", "a.txt", "-o", "out", "--verify", "--report", "r.jsonl")
    made = json.loads((tmp_path / "out/a.txt.json").read_bytes())
    whole, remade, broken = made["segments"]
    assert [piece["takes"] for piece in made["segments"]] == [1, 2, 3]
    assert "morning" in whole["heard"]
    assert "winter" in remade["heard"]
    assert "school" not in broken["heard"]
    assert broken["confidence"] < 0.9 < remade["confidence"]
    [warning] = made["warnings"]
    assert (warning["code"], warning["start"]) == ("mismatch", broken["start"])
    assert broken["heard"] in warning["message"]
    assert "Warning: a.txt: mismatch" in printed
    assert json.loads((tmp_path / "r.jsonl").read_text())["doubt"] > 0.1
