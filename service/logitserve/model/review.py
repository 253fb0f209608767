"""What the promotion gate found when a version was stored. It holds no row."""

import msgspec


class Estimate(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A log-loss, with rows and classes weighted as in training.

    error: its standard error.
    baseline: the log-loss of always answering with the class frequencies.
    rows: how many rows of equal weight would tell as much.
    """

    log_loss: float
    error: float
    baseline: float
    rows: float


class Comparison(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """With the `version` that was live. Each log-loss is None if it is unknown.

    live_recorded: on rows that it had not seen, scaled to the new rows' class frequencies.
    live_on_new_rows: on a sample of the new rows, which flatters it if it was fitted to them.
    """

    version: int
    same_data: bool
    log_loss: float | None
    live_recorded: float | None
    live_on_new_rows: float | None

    @property
    def live_log_loss(self) -> float | None:
        """The figure that does not flatter the live version."""
        if self.live_recorded is None:
            return None
        return max(self.live_recorded, self.live_on_new_rows or 0.0)


class Review(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """
    fingerprint: of the training data; None if that was not at hand.
    estimates: on rows that the model had not seen, by how those were chosen.
    least_doubt: the share of the doubt about the class that the most telling field leaves.
    objections: why the version could not go live by itself.
    """

    fingerprint: str | None = None
    estimates: dict[str, Estimate] = {}
    least_doubt: float | None = None
    comparison: Comparison | None = None
    objections: tuple[str, ...] = ()
