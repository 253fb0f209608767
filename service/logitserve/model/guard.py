"""Warnings about rows unlike any that training saw."""

import msgspec

from logitserve.model.encoded import Encoded, Notice
from logitserve.model.schema import Schema


class Guard(msgspec.Struct, frozen=True, kw_only=True, eq=False, dict=True):
    def check(self, schema: Schema, rows: Encoded, limit: int | None = None) -> list[Notice]:
        """At most `limit` warnings in row order, those made while encoding included."""
        return rows.notices[:limit]
