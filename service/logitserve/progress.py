"""Word of long work, for the user who waits on it."""

import logging
import time

log = logging.getLogger("logitserve")

SECONDS_BETWEEN_LINES = 3.0


class Progress:
    """Logs a line now and then, so that short work says nothing."""

    def __init__(self, message: str) -> None:
        self.message, self.said_at = message, time.monotonic()

    def __call__(self, *figures: object) -> None:
        if (now := time.monotonic()) - self.said_at > SECONDS_BETWEEN_LINES:
            self.said_at = now
            log.info("%s", self.message.format(*figures))
