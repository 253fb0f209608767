"""Reading a request's body within the limits."""

import asyncio
import io
import zlib

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from logitserve.serving.refusal import Refusal, too_large

SMALL = 2**15
INFLATE_STEP = 2**18
GZIP_OR_ZLIB = zlib.MAX_WBITS + 32


class MemoryBudget:
    """The bytes of bodies and replies that one worker may hold at once."""

    def __init__(self, size: int) -> None:
        self.size = self.free = size


class Reservation:
    """One request's share of the MemoryBudget."""

    __slots__ = ("budget", "size")

    def __init__(self, budget: MemoryBudget) -> None:
        self.budget = budget
        self.size = 0

    def grow(self, size: int) -> None:
        """Never refuses a small request, nor one that has the worker to itself."""
        budget = self.budget
        is_shared = budget.free + self.size < budget.size
        if size > budget.free and self.size + size > SMALL and is_shared:
            raise Refusal(503, "the server is busy with other large requests; try again shortly")
        budget.free -= size
        self.size += size

    def release(self) -> None:
        self.budget.free += self.size
        self.size = 0


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise too_large("the body's size in bytes", limit, "MAX_BODY_SIZE")


async def read_rest(message: Message, receive: Receive, limit: int, memory: Reservation) -> bytes:
    """The whole of a body whose first message is `message`."""
    body = io.BytesIO()  # Hands over its contents without a copy.
    while message["type"] == "http.request":
        chunk = message.get("body", b"")
        check_size(body.tell() + len(chunk), limit)
        memory.grow(len(chunk))
        body.write(chunk)
        if not message.get("more_body"):
            return body.getvalue()
        message = await receive()
    raise ClientDisconnect


async def inflate(packed: bytes, encoding: bytes, limit: int, memory: Reservation) -> bytes:
    if encoding == b"identity":
        return packed
    if encoding not in (b"gzip", b"x-gzip", b"deflate"):
        raise Refusal(415, "Content-Encoding must be gzip or deflate")
    inflater = zlib.decompressobj(GZIP_OR_ZLIB)
    body, source = io.BytesIO(), io.BytesIO(packed)
    try:
        while not inflater.eof:
            fed = inflater.unconsumed_tail or source.read(INFLATE_STEP)
            chunk = inflater.decompress(fed, INFLATE_STEP)
            if not fed and not chunk:
                break
            check_size(body.tell() + len(chunk), limit)
            memory.grow(len(chunk))
            body.write(chunk)
            await asyncio.sleep(0)
    except zlib.error:
        pass
    if not inflater.eof or inflater.unused_data or source.read(1):
        raise Refusal(400, f"the body is not one whole {encoding.decode()} stream")
    return body.getvalue()
