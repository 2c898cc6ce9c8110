"""What a key to submit with does must leave the work of others as it is."""

from unittest.mock import patch

from speechmill.store.job_control import JobControl
from speechmill_api.access.callers import Caller


def batch_of(nights, name, **batch):
    submit, caller = nights.admission.submission, Caller(name, name, "submit") if name else None
    with patch.object(nights.admission, "submission", lambda *a: submit(*a, caller=caller)):
        return nights.jobs(nights.plain_batch(**batch))


def test_deleting_a_job_or_reading_new_bytes_spares_anothers_transcript(nights):
    path = nights.put("a.wav", "Mister Kilter")
    first = batch_of(nights, "ann", output=None)["a.wav"].job_id
    nights.correct(first, segments=[{"index": 0, "text": "Mister Quilter"}])
    path.rename(path.with_name("b.wav"))
    batch_of(nights, "ann", output=None, options={"model": "b/model"})
    JobControl(nights.database).delete(batch_of(nights, "bob", output=None)["b.wav"].job_id)
    nights.put("b.wav", "other words")
    batch_of(nights, "bob", output=None)
    assert [hit.job_id for hit in nights.hits("quilter")] == [first]


def test_outputs_are_not_mixed_with_anothers_by_any_way_there(nights):
    nights.put("a.wav", "hello")
    batch_of(nights, "ann")
    assert batch_of(nights, None)["a.wav"].error.code == "output_conflict"
    (link := nights.folder / "link").symlink_to(nights.output)
    over = batch_of(
        nights, "bob", output=str(link), options={"model": "b/model", "overwrite": True}
    )
    assert (over["a.wav"].warnings, nights.read("a.wav.txt")) == (["output_kept"], "hello")
