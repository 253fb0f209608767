"""Reading a request's body and sending its reply, within the limits."""

import asyncio
import io
import zlib
from contextlib import suppress

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Send

from logitserve.serving.refusal import Refusal, too_large

SMALL = 2**15
# A reply this long may not fit in the socket's buffer.
LONG_REPLY = 2**16
LONG_BODY = 2**20
LONGEST_JOINED, MOST_JOINED = 2**23, 2**10
INFLATE_STEP = 2**18
PACKED_STEP = 2**15
MOST_GZIP_MEMBERS = 2**14
GZIP_OR_ZLIB = zlib.MAX_WBITS + 32
# In a message from our own server: given a body's start and length, it reads the whole.
READ_WHOLE = "logitserve.read_whole"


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

    def has_plenty_for(self, size: int) -> bool:
        """Bytes that are promised and may never come can take only a quarter of the budget."""
        return 4 * (self.budget.free - size) >= 3 * self.budget.size

    def release(self) -> None:
        self.budget.free += self.size
        self.size = 0


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise too_large("the body's size in bytes", limit, "MAX_BODY_SIZE")


async def read_rest(
    message: Message, receive: Receive, length: int, limit: int, memory: Reservation
) -> bytes:
    """The whole of a body whose first message is `message`. `length` is 0 if it was not given."""
    if length > LONG_BODY and READ_WHOLE in message and memory.has_plenty_for(length):
        memory.grow(length)
        whole: bytes = await message[READ_WHOLE](message["body"], length)
        return whole
    # Growing copies a buffer again and again, until it is long enough to have pages of its own.
    # Past that it grows in place, and hands over its contents without the copy that joining takes.
    body, chunks, size = io.BytesIO(), [], 0
    while message["type"] == "http.request":
        chunks.append(chunk := message.get("body", b""))
        check_size(size := size + len(chunk), limit)
        memory.grow(len(chunk))
        if size > LONGEST_JOINED or len(chunks) > MOST_JOINED or body.tell():
            body.writelines(chunks)
            chunks.clear()
        if not message.get("more_body"):
            return body.getvalue() or b"".join(chunks)
        message = await receive()
    raise ClientDisconnect


async def inflate(packed: bytes, encoding: bytes, limit: int, memory: Reservation) -> bytes:
    if encoding == b"identity":
        return packed
    if encoding not in (b"gzip", b"x-gzip", b"deflate"):
        raise Refusal(415, "Content-Encoding must be gzip or deflate")
    inflater = zlib.decompressobj(GZIP_OR_ZLIB)
    body, source, members = io.BytesIO(), io.BytesIO(packed), 1
    with suppress(zlib.error):
        while True:
            unread = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            fed = unread or source.read(PACKED_STEP)
            if inflater.eof:
                if not fed:
                    return body.getvalue()
                # gzip, unlike deflate, is a series of members.
                if encoding == b"deflate" or (members := members + 1) > MOST_GZIP_MEMBERS:
                    break
                inflater = zlib.decompressobj(GZIP_OR_ZLIB)
            chunk = inflater.decompress(fed, INFLATE_STEP)
            if not fed and not chunk and not inflater.eof:
                break
            check_size(body.tell() + len(chunk), limit)
            memory.grow(len(chunk))
            body.write(chunk)
            await asyncio.sleep(0)
    raise Refusal(400, f"the body is not a whole {encoding.decode()} stream")


async def send_reply(
    send: Send, status: int, headers: list[tuple[bytes, bytes]], body: bytes
) -> None:
    """Returns once the client has taken a long body, so that a Reservation can last till then."""
    await send({"type": "http.response.start", "status": status, "headers": headers})
    if len(body) > LONG_REPLY:
        await send({"type": "http.response.body", "body": body, "more_body": True})
        body = b""
    await send({"type": "http.response.body", "body": body})
