from sqlalchemy import update

from speechmill.errors import ErrorCode, OutageError
from speechmill.store.jobs.lanes import Lanes
from speechmill.store.jobs.transitions import Jobs
from speechmill.store.tables import batches, jobs


def test_one_job_probes_at_a_time_and_those_that_have_not_tried_go_first(nights):
    for name in "abc":
        nights.put(f"{name}.wav")
    nights.schedule()
    nights.begin()
    lanes, table = Lanes(nights.database, nights.default), Jobs(nights.database)

    def due():
        [lane] = lanes.active()
        return lanes.due(lane, 10)

    for name in "abca":
        claim = table.claim(due()[0].job_id, "worker", 60)
        assert (claim.source.rpartition("/")[2], claim.num_failures) == (f"{name}.wav", 0)
        assert not (claim.is_probe and due())
        table.fail(claim, OutageError(ErrorCode.READ_FAILED, "it is down"))
        with nights.database.write() as connection:
            connection.execute(update(batches).values(probe_after=0))
            connection.execute(update(jobs).values(not_before=0))
        assert len(due()) == 1
