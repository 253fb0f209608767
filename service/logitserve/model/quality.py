"""How well a model does on rows that it was not fitted to."""

import msgspec


class Quality(msgspec.Struct, frozen=True, kw_only=True, eq=False):
    source: str
    rows: int
    accuracy: float
    log_loss: float
