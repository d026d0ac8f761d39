import polars as pl
import pytest

from waypost.log_ingest.v1 import log_ingest_pb2 as pb


def everything(log):
    return [
        *log.beats(0, [0, 5], learner_id="person-one"),
        log.answer(0, learner_id="their-alias"),
        log.answer(1, correct=9, learner_id="their-alias"),
        log.event("alias", learner_id="person-one", alias="their-alias"),
    ]


def held(log, learner_id):
    parts = log.stub.ExportLearner(pb.ExportLearnerRequest(learner_id=learner_id))
    return {part.table: pl.read_ipc_stream(part.arrow).height for part in parts}


def erase(log, learner_id):
    return log.stub.EraseLearner(pb.EraseLearnerRequest(learner_id=learner_id))


def test_erasure_covers_aliases_and_dead_letters_and_survives_a_replay(log):
    log.record(*everything(log), log.answer(0, learner_id="bob"))
    assert held(log, "their-alias") == {"ids": 2, "viewings": 1, "signals": 2, "events": 1, "dead_letters": 1}
    cursor = log.sequence("person-one").cursor

    receipt = erase(log, "their-alias")
    assert receipt.learner_ids == ["person-one", "their-alias"]
    assert receipt.deleted == {"viewings": 1, "events": 1, "aliases": 1, "dead_letters": 1}
    assert any("Kafka" in line for line in receipt.remains)
    assert log.sequence("person-one", cursor).reset

    assert set(log.record(*everything(log))) == {"blocked"}
    log.import_text("learner_id,video_id\nperson-one,v\n")
    for learner_id in receipt.learner_ids:
        assert held(log, learner_id) == {"ids": 1, "viewings": 0, "signals": 0, "events": 0, "dead_letters": 0}
    assert len(log.history("bob").events) == 1


def test_lifting_unblocks_all_of_the_persons_ids(log):
    log.record(*everything(log))
    erase(log, "person-one")
    assert log.stub.LiftErasure(pb.LiftErasureRequest(learner_id="their-alias")).lifted
    assert "blocked" not in log.record(*everything(log))
    assert not log.stub.LiftErasure(pb.LiftErasureRequest(learner_id="person-one")).lifted


@pytest.mark.parametrize("pair", [("ann", "uuid"), ("uuid", "ann")])
def test_an_id_that_later_proves_to_be_an_erased_persons_is_erased(log, pair):
    log.record(log.answer(0, learner_id="uuid"))
    erase(log, "ann")
    assert log.record(log.event("alias", learner_id=pair[0], alias=pair[1])) == ["blocked"]
    assert not log.history("uuid").events


def test_a_false_claim_on_an_alias_erases_nobody(log):
    log.record(log.answer(0, learner_id="bob"), log.event("alias", learner_id="bob", alias="uuid"))
    erase(log, "ann")
    assert log.record(log.event("alias", learner_id="ann", alias="uuid")) == ["blocked"]
    assert len(log.history("uuid").events) == 1


def test_a_user_name_that_passes_on_carries_no_erasure_with_it(log):
    def play(user_id):
        event = {
            "event_type": "play_video",
            "event_source": "browser",
            "username": "bob",
            "time": "2026-01-01T00:00:00",
        }
        return event | {"context": {"user_id": user_id}, "event": {"id": "v", "currentTime": 0}}

    assert log.record(play(3), play(9)) == ["recorded", "recorded"]
    assert len(erase(log, "3").learner_ids) == 2
    assert log.record(play(3), play(9)) == ["blocked", "recorded"]
    assert len(log.history("9").viewings) == 1


def test_erasure_finds_a_rejected_alias_row(log):
    log.import_text("alias,learner_id\nann,\nb,c\n")
    assert erase(log, "ann").deleted["dead_letters"] == 1


def test_no_trace_of_the_ids_stays_in_the_embedded_files(open_log, home):
    log = open_log()
    log.record(*everything(log))
    erase(log, "person-one")
    stored = b"".join(path.read_bytes() for path in home.iterdir())
    assert b"person-one" not in stored
    assert b"their-alias" not in stored
