"""The one path that every prediction takes, whatever its protocol and however it was routed."""

import asyncio
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from hmac import compare_digest
from time import perf_counter
from typing import TypeAlias

import numpy as np
from msgspec.structs import replace
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from logitserve.errors import BadRows, InputError
from logitserve.execution.machine import usable_cpus
from logitserve.model.answer import NO_OPTIONS, Answer, Options, answer, joined
from logitserve.model.input_checks import Counts
from logitserve.model.model import Model
from logitserve.model.rows import Rows as TypedRows
from logitserve.model.warning_kinds import strict_kinds
from logitserve.serving.body import SMALL, MemoryBudget, Reservation, check_size, inflate, read_rest
from logitserve.serving.codecs import JSON, Codec, Content, Headers, Request, Rows
from logitserve.serving.codecs.json_text import pre_encoded
from logitserve.serving.live import LiveModels
from logitserve.serving.prediction_log.files import RotatingFiles
from logitserve.serving.prediction_log.writer import REQUEST_ID, PredictionLog
from logitserve.serving.refusal import HEADERS, Refusal, invalid, invalid_rows, too_large
from logitserve.serving.served import ServedModel
from logitserve.serving.settings import Settings

Reply: TypeAlias = tuple[int, Content]

MOST_WARNINGS = 100
MOST_LOGGED_WARNINGS = 100_000
# Bounds both the memory of parsed rows and the time that a small request waits.
LARGE_AT_ONCE = 2
# Counted, but never sent.
CLIENT_LEFT: Reply = 499, (b"", ())
FAILED: Reply = 500, (b"", ())


class Pipeline:
    def __init__(self, models: LiveModels, settings: Settings) -> None:
        self.models = models
        self.settings = settings
        self.budget = MemoryBudget(settings.max_in_flight)
        self.draining = False
        self.log = None
        if folder := settings.log_predictions:
            files = RotatingFiles(folder, settings.log_file_size, settings.log_total_size)
            self.log = PredictionLog(files, models, settings.shutdown_seconds)
        self._large = asyncio.Semaphore(LARGE_AT_ONCE)
        self._slow = asyncio.Semaphore(usable_cpus())
        self._key = settings.api_key and settings.api_key.encode()
        self._strict = strict_kinds(settings.strict)
        self._max_body_size = int(settings.max_body_size)
        self._limit_digits = len(str(self._max_body_size))

    def admits(self, headers: Headers) -> bool:
        if not self._key:
            return True
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        return scheme.lower() == b"bearer" and compare_digest(token.strip(), self._key)

    def check_key(self, headers: Headers) -> None:
        if self._key and not self.admits(headers):
            raise Refusal(401, "send the API key in the header `Authorization: Bearer KEY`")

    async def respond(
        self,
        codec: Codec,
        path: Mapping[str, str],
        scope: Scope,
        receive: Receive,
        memory: Reservation,
    ) -> Reply:
        """The caller releases `memory` once the reply has been sent."""
        started = perf_counter()
        name = path.get("name") or self.models.names[0]
        headers = dict(scope["headers"])
        limit, reply = self._max_body_size, FAILED
        if self.log:
            headers[REQUEST_ID] = request_id = self.log.request_id(headers)
        try:
            if self._key:
                self.check_key(headers)
            served = self.models.get(name, path.get("version"))
            if len(length := headers.get(b"content-length", b"")) >= self._limit_digits:
                check_size(_number(length), limit)
            message = await receive()
            body = message.get("body")
            if not body or message.get("more_body") or len(body) > limit:
                body = await read_rest(message, receive, _number(length), limit, memory)
            if b"content-encoding" in headers:
                body = await inflate(body, headers[b"content-encoding"].lower(), limit, memory)
            request = Request(body, headers, scope["query_string"])
            if len(body) <= SMALL:
                reply = 200, await self._predict(served, codec, request, memory, started)
            else:
                async with self._large:
                    await asyncio.sleep(0)  # Small requests that came with it go first.
                    reply = 200, await self._predict(served, codec, request, memory, perf_counter())
        except HTTPException as refusal:  # Ours, or from a user's middleware as the body is read.
            reply = refused(codec, refusal)
        except ClientDisconnect:
            reply = CLIENT_LEFT
        finally:
            if known := self.models.served.get(name):
                known.metrics.count_request(codec.name, reply[0], perf_counter() - started)
            else:
                self.models.counters.add(1, "requests", "", codec.name, str(reply[0]))
        if self.log:
            status, (body, reply_headers) = reply
            return status, (body, (*reply_headers, (REQUEST_ID, request_id)))
        return reply

    async def _predict(
        self,
        served: ServedModel,
        codec: Codec,
        request: Request,
        memory: Reservation,
        started: float,
    ) -> Content:
        """Scores the rows in short time slices, between which other requests are served."""
        batches, options, context = codec.decode(served, request)
        row_size, step = served.default_sizes if options is NO_OPTIONS else served.sizes(options)
        if self._strict:
            options = replace(options, strict=self._strict | options.strict)
        counts: Counts = Counter.__new__(Counter)  # Its __init__ takes a microsecond.
        model, parts, logged = served.model, [], []
        sampled = started > served.recent.resume_at
        done = listed = 0
        most_warnings = MOST_LOGGED_WARNINGS if self.log else MOST_WARNINGS
        for batch in batches:
            slices: Iterable[Rows] = (batch,)  # The Schema explains an empty batch.
            if done + len(batch) > 1:
                self._admit(done, len(batch), row_size, memory)
                if served.picture_fields and type(batch) is list:
                    step = 1  # A few bytes can hold a picture that takes long to decode.
                if len(batch) > step:
                    slices = _slices(batch, step)
            for rows in slices:
                if done:
                    await asyncio.sleep(0)
                most = most_warnings - listed
                # One long text cannot be sliced, and each unknown word of it takes 10 µs.
                if served.is_slow or (served.has_text and len(request.body) > SMALL):
                    async with self._slow:
                        typed, part = await asyncio.to_thread(
                            _score, model, rows, done, options, most, counts
                        )
                else:
                    typed, part = _score(model, rows, done, options, most, counts)
                if self.log:
                    logged.append((rows, typed if served.shaped_fields else None))
                if sampled:
                    served.recent.add(typed, part.decisions)
                parts.append(part)
                done += len(rows)
                listed += len(part.warnings)
        result = parts[0] if len(parts) == 1 else joined(parts)
        shown = result
        if listed > MOST_WARNINGS:
            shown, listed = replace(result, warnings=result.warnings[:MOST_WARNINGS]), MOST_WARNINGS
        content = codec.encode(served, shown, counts.total() - listed if counts else 0, context)
        if self.log:
            self.log.add(request.headers[REQUEST_ID], served, logged, result, len(request.body))
        served.metrics.count_answer(result, counts)
        if sampled:
            served.recent.end_request(started, done, counts)
        return content

    def _admit(self, done: int, more: int, row_size: int, memory: Reservation) -> None:
        settings = self.settings
        if done + more > settings.max_rows:
            raise too_large("the number of rows", settings.max_rows, "MAX_ROWS")
        if (done + more) * row_size > settings.max_reply_size:
            raise too_large("the reply's size in bytes", settings.max_reply_size, "MAX_REPLY_SIZE")
        memory.grow(more * row_size)


def _number(digits: bytes) -> int:
    return int(digits.lstrip(b"0") or 0)


def _slices(batch: Rows, step: int) -> Iterable[Rows]:
    return (batch[start : start + step] for start in range(0, len(batch), step))


def _score(
    model: Model, rows: Rows, first_row: int, options: Options, most_warnings: int, counts: Counts
) -> tuple[TypedRows, Answer]:
    try:
        if isinstance(rows, list):
            typed = model.schema.read_rows(rows)
        else:
            typed = model.schema.read_matrix(_as_float64(rows))
        part = answer(model, typed, options, most_warnings, counts)
    except BadRows as error:
        raise invalid_rows(error, first_row) from None
    except InputError as error:
        raise invalid(str(error)) from None
    if first_row:
        part.warnings = [replace(each, row=each.row + first_row) for each in part.warnings]
    if part.top_k:
        part.top_k = pre_encoded(part.top_k)
    return typed, part


def _as_float64(rows: np.ndarray) -> np.ndarray:
    if rows.dtype.char == "d":
        return rows
    with np.errstate(all="ignore"):  # What does not convert is refused next, by its cell.
        return rows.astype(np.float64)


def refused(codec: Codec, refusal: HTTPException) -> Reply:
    status, content = codec.refuse(refusal)
    return status, (json.dumps(content).encode(), [JSON, *HEADERS.get(status, ())])
