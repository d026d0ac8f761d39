import pytest


@pytest.fixture
def log(open_log):
    return open_log()


def figures(log):
    return [(each.seconds, round(each.coverage, 3), each.estimated) for each in log.history().viewings]


def test_jitter_keeps_a_viewing_whole_and_a_silence_ends_it(log):
    log.add_video(duration=100)
    times = [0, 5.9, 9.2, 15.4, 20, 35, 50.001, 55.001]
    log.record(*(log.signal("heartbeat", at, 5 * round(at / 5), rate=1) for at in times))
    assert figures(log) == [(35, 0.35, False), (5, 0.05, False)]


def test_a_second_tab_changes_nothing(log):
    log.record(*log.beats(0, [0, 5, 10]), *log.beats(2, [0, 5, 10], video_id="other"))
    assert [(each.video_id, each.seconds) for each in log.history().viewings] == [("v", 10), ("other", 10)]


def test_a_late_heartbeat_bridges_two_viewings(log):
    log.record(*log.beats(0, [0, 5]), *log.beats(30, [30, 35]))
    log.upkeep.settle()
    assert len(log.history().viewings) == 2
    log.record(log.signal("heartbeat", 18, 18))
    assert [each.seconds for each in log.history().viewings] == [35]


def test_a_wrong_clock_harms_nobody_else(log):
    log.record(log.signal("heartbeat", 10**9, 0, learner_id="fast"))
    log.record(*log.beats(0, [0, 5]))
    (ahead,) = log.history("fast").viewings
    assert ahead.receive_time.seconds < ahead.start_time.seconds
    assert [each.seconds for each in log.history().viewings] == [5]


@pytest.mark.parametrize(
    ("positions", "rate", "coverage"),
    [
        ([0, 5, 60, 65], 1, 0.10),  # A seek earns nothing.
        ([0, 5, 15, 20], 1, 0.10),  # Nor does a 5-second skip.
        ([0, 5, 0, 5], 1, 0.05),  # Rewatching earns it once.
        ([0, 10, 20, 30], 2, 0.30),
        ([0, 10, 20, 30], None, 0.30),
        ([5, 5, 5, 5], 1, 0),
    ],
)
def test_time_and_coverage_are_separate(log, positions, rate, coverage):
    log.add_video(duration=100)
    log.record(*log.beats(0, positions, rate=rate))
    assert figures(log) == [(15, coverage, False)]


def test_total_coverage_counts_each_second_once_and_nothing_after_until(log):
    log.add_video(duration=100)
    log.record(*log.beats(0, [0, 5, 10]), *log.beats(1000, [5, 10, 15]))
    log.record(*log.beats(0, [50, 55], learner_id="bob"), *log.beats(2000, [70, 75], video_id="w", duration=100))
    assert log.table()["coverage", "total_coverage"].rows() == [(0.1, 0.15), (0.1, 0.15), (0.05, 0.05), (0.05, 0.05)]
    assert log.table(until_time=log.origin)["total_coverage"].to_list() == [0.1, 0.05]


def test_the_catalogues_length_beats_the_players_and_zero_is_unknown(log):
    log.record(*log.beats(0, [0, 5, 10], duration=0))
    assert not log.history().viewings[0].HasField("coverage")
    log.record(*log.beats(0, [0], duration=20))
    log.add_video(duration=0)
    assert figures(log) == [(10, 0.5, False)]
    log.add_video(duration=40)
    assert figures(log) == [(10, 0.25, False)]


def test_a_clip_is_measured_by_its_own_bounds(log):
    log.add_video(duration=600, clip_start=100, clip_end=120)
    log.record(*log.beats(0, [95, 100, 105, 110]))
    assert figures(log) == [(15, 0.5, False)]


def test_play_seek_speed_and_pause(log):
    log.add_video(duration=1000)
    log.record(
        log.signal("play", 0, 0),
        log.signal("seek", 100, 100, seek_to=500),
        log.signal("speed", 150, 550, rate=2),
        log.signal("pause", 200, 650),
        log.signal("play", 210, 650),
        log.signal("stop", 260, 750),
    )
    assert figures(log) == [(250, 0.35, False)]
    assert [(span.start, span.end) for span in log.history().viewings[0].spans] == [(0, 100), (500, 650), (650, 750)]


def test_a_play_that_is_never_closed_is_a_view_with_capped_time(log):
    log.record(log.signal("play", 0, 0), log.signal("play", 86_400, 10, duration=0), log.signal("seek", 99_000, 0))
    assert figures(log) == [(300, 0, True), (300, 0, True)]
    log.add_video(duration=40)
    assert [each.seconds for each in log.history().viewings] == [40, 30]


def test_a_pause_after_a_long_sleep_counts_only_what_was_played(log):
    log.add_video(duration=100)
    log.record(log.signal("play", 0, 0), log.signal("pause", 40_000, 30))
    assert figures(log) == [(30, 0.3, False)]


def test_a_paused_player_that_keeps_sending_earns_a_minute(log):
    log.record(*log.beats(0, [0, *[5] * 200, 10]))
    assert [each.seconds for each in log.history().viewings] == [70]


def test_signals_without_positions_still_give_the_time(log):
    log.add_video(duration=1000)
    log.record(log.signal("play", 0, 0), log.signal("seek", 400, seek_to=700), log.signal("pause", 500, 800))
    assert figures(log) == [(500, 0.1, False)]


def test_a_copy_without_the_position_changes_nothing(log):
    log.add_video(duration=100)
    log.record(log.signal("play", 0, 0), log.signal("play", 0), log.signal("pause", 50), log.signal("pause", 50, 50))
    assert figures(log) == [(50, 0.5, False)]


def test_a_lone_pause_is_no_viewing_but_closes_a_late_play(log):
    log.record(log.signal("pause", 60, 60))
    assert not log.history().viewings
    assert not log.sequence().video_ids
    log.record(log.signal("play", 0, 0))
    assert figures(log) == [(60, 0, False)]


def test_a_resent_heartbeat_keeps_its_earliest_time(log):
    log.record(log.signal("heartbeat", 500, 5, event_id="b"))
    log.record(log.signal("heartbeat", 0, 0, event_id="a"), log.signal("heartbeat", 5, 5, event_id="b"))
    assert [each.seconds for each in log.history().viewings] == [5]


def test_a_view_keeps_its_own_figures(log):
    log.record(log.event("view", 0, video_id="v", seconds=30, watch_percentage=40))
    (viewing,) = log.history().viewings
    assert (viewing.seconds, viewing.coverage, viewing.end_time.seconds - viewing.start_time.seconds) == (30, 0.4, 30)
