"""Learns what the warnings need to know of the training rows."""

from logitserve.data.shards import Shards
from logitserve.model.guard import Guard
from logitserve.model.schema import Schema


def learn_guard(schema: Schema, shards: Shards) -> Guard:
    return Guard()
