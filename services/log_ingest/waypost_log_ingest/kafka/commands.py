from pathlib import Path
from typing import Annotated, Any

import typer

from waypost_runtime.console import tell, tell_rejects
from waypost_tables.options import ReadOptions

app = typer.Typer()


@app.command()
def replay(
    file: Annotated[Path, typer.Argument(help="A table of events or a platform's log.", exists=True, dir_okay=False)],
    brokers: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Or WAYPOST_KAFKA_BROKERS.")] = None,
    topic: Annotated[str | None, typer.Option(help="Or the one in WAYPOST_KAFKA_TOPICS.")] = None,
    kind: Annotated[str | None, typer.Option(help="As for import, like the options below.")] = None,
    renames: Annotated[list[str] | None, typer.Option("--map", metavar="THEIRS=OURS")] = None,
    time_zone: str | None = None,
    day_first: Annotated[bool | None, typer.Option("--day-first/--month-first")] = None,
    decimal_comma: Annotated[bool | None, typer.Option("--decimal-comma/--decimal-point")] = None,
    encoding: str | None = None,
) -> None:
    """Send a file's events to a Kafka topic. Sending or importing it again changes nothing.

    Good rows are sent even if others are bad; the exit status is then 1.
    """
    from kafka.errors import KafkaError

    from waypost.producer import EventProducer
    from waypost_log_ingest.formats.files import open_events
    from waypost_log_ingest.kafka import replaying
    from waypost_log_ingest.kafka.fetching import REQUEST_MILLIS
    from waypost_log_ingest.kafka.settings import KafkaSettings
    from waypost_runtime.errors import unavailable

    given: dict[str, Any] = {name: value for name, value in (("brokers", brokers), ("topics", topic)) if value}
    settings = KafkaSettings(**given)
    if not settings.bootstrap_servers:
        raise typer.BadParameter("name the brokers here or in WAYPOST_KAFKA_BROKERS", param_hint="--brokers")
    if topic and "=" in topic:
        raise typer.BadParameter("a source belongs in the server's WAYPOST_KAFKA_TOPICS", param_hint="--topic")
    if len(settings.sources) > 1:
        raise typer.BadParameter(f"choose one of {', '.join(settings.sources)}", param_hint="--topic")
    if any("=" not in rename for rename in renames or ()):
        raise typer.BadParameter("write it as THEIRS=OURS", param_hint="--map")
    [topic] = settings.sources
    names = dict(rename.rsplit("=", 1) for rename in renames or ())
    parts = open_events(file, ReadOptions(kind, names, time_zone, day_first, encoding, decimal_comma))
    options = settings.security_options | {"bootstrap_timeout_ms": REQUEST_MILLIS, "max_block_ms": 2 * REQUEST_MILLIS}
    try:
        with EventProducer(settings.bootstrap_servers, topic, compression_type="lz4", **options) as producer:
            totals = replaying.replay(parts, producer)
    except KafkaError as error:
        raise unavailable(f"cannot send to the topic {topic} at {settings.brokers}: {error}") from None
    tell_rejects(file, [(reject.line, reject.cause) for reject in totals.first_rejects], totals.rejected)
    tell(f"{file}: {totals.sent:,} events sent to {topic}, {totals.rejected:,} rejected, {totals.ignored:,} unused")
    if totals.rejected:
        raise typer.Exit(1)
