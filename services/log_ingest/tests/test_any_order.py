"""Any order, repetition or batching of the same events stores the same result."""

from itertools import count, pairwise

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

quick = settings(max_examples=30, derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
people = count()

times = st.integers(0, 40).map(lambda step: 4 * step) | st.sampled_from([1000, 1010, 90_000])
positions = st.integers(0, 30).map(lambda step: 4 * step)
event_ids = st.sampled_from(["", "", "", "a", "b"])
signals = st.fixed_dictionaries(
    {
        "kind": st.sampled_from(["heartbeat", "heartbeat", "play", "pause", "seek", "stop", "speed"]),
        "at": times,
        "video_id": st.sampled_from("vvw"),
        "position": positions,
        "seek_to": positions,
        "rate": st.sampled_from([1, 1, 2]),
        "duration": st.sampled_from([0, 120]),
        "event_id": event_ids,
    }
)
answers = st.fixed_dictionaries(
    {"kind": st.just("answer"), "at": times, "question_id": st.sampled_from("qr"), "event_id": event_ids}
).map(lambda answer: answer | {"correct": answer["at"] % 8 / 4})


def stored(log, learner_id):
    viewings = log.table(learner_ids=[learner_id]).drop("learner_id").rows()
    answered = sorted(log.table("answers", learner_ids=[learner_id]).drop("learner_id").rows())
    return viewings, answered, list(log.sequence(learner_id).video_ids)


def deliver(log, data, events, learner_id, alias=None):
    shuffled = data.draw(st.permutations(events + data.draw(st.lists(st.sampled_from(events), max_size=8))))
    cuts = sorted(data.draw(st.sets(st.integers(0, len(shuffled)), max_size=4)) | {0, len(shuffled)})
    batches = [
        [
            log.event(learner_id=data.draw(st.sampled_from([learner_id, alias or learner_id])), **e)
            for e in shuffled[a:b]
        ]
        for a, b in pairwise(cuts)
    ]
    if alias:
        data.draw(st.sampled_from(batches)).append(log.event("alias", learner_id=learner_id, alias=alias))
    for batch in batches:
        assert set(log.record(*batch)) == {"recorded"}
        if data.draw(st.booleans()):
            log.upkeep.settle()


unplaced = signals.filter(lambda it: it["kind"] != "heartbeat").map(lambda it: it | {"position": None})


@quick
@given(st.lists(unplaced | signals | signals | answers, min_size=1, max_size=25), st.data())
def test_delivery_and_aliases_change_nothing(log, events, data):
    tidy, messy = f"tidy-{next(people)}", f"messy-{next(people)}"
    log.record(*(log.event(learner_id=tidy, **event) for event in events))
    deliver(log, data, events, messy, alias=f"also-{messy}")
    expected = stored(log, tidy)
    assert stored(log, messy) == expected
    log.upkeep.settle()
    assert stored(log, messy) == expected


@quick
@given(st.dictionaries(times, positions, min_size=1, max_size=30), st.data())
def test_heartbeats_match_a_naive_reference(log, beats, data):
    learner_id = f"learner-{next(people)}"
    log.add_video(duration=120)
    events = [{"kind": "heartbeat", "at": at, "position": p, "rate": 1, "video_id": "v"} for at, p in beats.items()]
    deliver(log, data, events, learner_id)

    sittings = []
    for at in sorted(beats):
        if sittings and at - sittings[-1][-1] <= 15:
            sittings[-1].append(at)
        else:
            sittings.append([at])
    expected = []
    for sitting in sittings:
        steps = [(beats[a], beats[b]) for a, b in pairwise(sitting) if beats[b] - beats[a] <= b - a + 3]
        covered = {second for start, end in steps for second in range(start, end)}
        seconds, moved = 0, sitting[0]
        for a, b in pairwise(sitting):
            seconds += b - a if beats[a] != beats[b] or a - moved < 60 else 0
            moved = moved if beats[a] == beats[b] else b
        expected.append((sitting[0], seconds, len(covered)))
    origin = log.origin.timestamp()
    found = log.history(learner_id).viewings
    assert [(v.start_time.seconds - origin, v.seconds, round(v.coverage * 120)) for v in found] == expected
