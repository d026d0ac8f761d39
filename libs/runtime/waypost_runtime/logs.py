import logging

import structlog


def log_as_json(level: str) -> None:
    """One object a line on standard error, from libraries too. A record's `extra` becomes fields."""
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processors=[
                structlog.stdlib.add_log_level,
                structlog.stdlib.add_logger_name,
                structlog.stdlib.ExtraAdder(),
                structlog.processors.TimeStamper(fmt="iso", key="time"),
                structlog.processors.format_exc_info,
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.processors.JSONRenderer(),
            ]
        )
    )
    logging.basicConfig(
        level=max(logging.WARNING, logging.getLevelNamesMapping()[level]), handlers=[handler], force=True
    )
    # Libraries report only warnings: their debug lines may quote learners' data.
    for name in list(logging.root.manager.loggerDict):
        if name.startswith("waypost"):
            logging.getLogger(name.partition(".")[0]).setLevel(level)
