"""The peer: one hand-written DuckDB query that joins a file of heartbeats into viewings and stores them.

usage: duckdb_query.py HEARTBEATS DATABASE
"""

import sys

import duckdb

# Time spent and seconds played by Waypost's rules. It keeps no heartbeats, so it could not take in a late one.
QUERY = """
CREATE TABLE viewings AS
WITH steps AS (
    SELECT learner_id, video_id, course_id, time, rate,
           epoch_ms(time) - lag(epoch_ms(time)) OVER track AS millis,
           position - lag(position) OVER track AS advance
    FROM {heartbeats}
    WINDOW track AS (PARTITION BY learner_id, video_id ORDER BY time)
), numbered AS (
    SELECT *, count(*) FILTER (millis > 15000) OVER (PARTITION BY learner_id, video_id ORDER BY time) AS viewing
    FROM steps
)
SELECT learner_id, video_id, max(course_id) AS course_id, min(time) AS start, max(time) AS "end",
       (epoch_ms(max(time)) - epoch_ms(min(time))) / 1000 AS seconds,
       sum(advance) FILTER (millis <= 15000 AND advance BETWEEN 0 AND rate * millis / 1000 * 1.02 + 3) AS played
FROM numbered GROUP BY learner_id, video_id, viewing
"""

if __name__ == "__main__":
    heartbeats, database = sys.argv[1:]
    reader = "read_parquet" if heartbeats.endswith(".parquet") else "read_csv"
    with duckdb.connect(database) as connection:
        connection.execute("SET preserve_insertion_order = false; SET enable_progress_bar = false")
        connection.execute(QUERY.format(heartbeats=f"{reader}(?)"), [heartbeats])
        print(*connection.execute("SELECT count(*), round(sum(seconds)) FROM viewings").fetchone())
