"""Score rows through an endpoint, one batch at a time, and check every reply."""

import re
from dataclasses import dataclass
from http import HTTPStatus
from math import inf
from time import monotonic, sleep
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.portable.inputs import ModelError
from pipeline.serving.endpoint import Endpoint, Refused
from pipeline.serving.invocations import Row, answers_in, parsed_reply, request_body, rows_of
from pipeline.serving.order import KNOWN_ROWS, KnownRows, check_same_answers
from pipeline.support.background import ahead

# Batches start small, and grow as far as these limits allow.
_FIRST_ROWS = 500
_MOST_ROWS = 10_000
_MOST_BYTES = 4_000_000
_MOST_SECONDS = 10
# Writing a batch holds Python's lock, so the batch before it gets these seconds to be sent.
_HEAD_START = 0.004
# What a server answers to JSON that it cannot read.
_UNREADABLE = (400, 422, 500)


@dataclass(frozen=True)
class _Request:
    """`known_places` are the places of the known rows among `rows`."""

    rows: list[Row]
    body: bytes
    known_places: NDArray[Any]


def _has_blanks(request: _Request) -> bool:
    return b"NaN" in request.body and bool(re.search(rb"[\[,:]NaN[\],}]", request.body))


class BatchedEndpoint:
    """`output` is the column of its answers that the config audits, if it names one."""

    def __init__(self, endpoint: Endpoint, output: str | None) -> None:
        self.endpoint = endpoint
        self.output = output or "prediction"
        self.columns: list[str] = []
        self.answer_columns: list[str] = []
        self.known: KnownRows | None = None
        self.batch_rows = _FIRST_ROWS
        self.most_rows = _MOST_ROWS
        self.takes_nan: bool | None = None  # not known until a request has a blank
        self.random = np.random.default_rng(0)

    def predict(self, inputs: pd.DataFrame) -> pd.DataFrame:
        self.columns = [str(name) for name in inputs.columns]
        parts = []
        while self.known is None and len(inputs):
            batch, inputs = inputs.iloc[: self.batch_rows], inputs.iloc[self.batch_rows :]
            parts.append(self._scored(rows_of(batch)))
        # From here on, the next batch is written while the server works on this one.
        size = self.batch_rows
        batches = (inputs.iloc[start : start + size] for start in range(0, len(inputs), size))
        for rows, request in ahead(self._prepared, batches, threads=1):
            parts.append(self._scored(rows, request))
        return pd.concat(parts, ignore_index=True)

    def _prepared(self, batch: pd.DataFrame) -> tuple[list[Row], _Request]:
        sleep(_HEAD_START)
        rows = rows_of(batch)
        return rows, self._request(rows)

    def _request(self, rows: list[Row]) -> _Request:
        places = np.array([], int)
        if self.known:
            rows, places = self.known.mixed_into(rows, self.random)
        return _Request(rows, request_body(self.columns, rows), places)

    def _scored(self, rows: list[Row], request: _Request | None = None) -> pd.DataFrame:
        """A batch that is too large for the server is halved."""
        if len(rows) <= self.most_rows:
            try:
                return self._in_checked_order(request or self._request(rows))
            except Refused as refusal:
                if refusal.status != HTTPStatus.REQUEST_ENTITY_TOO_LARGE or len(rows) < KNOWN_ROWS:
                    raise
            self.most_rows = self.batch_rows = (len(rows) + 1) // 2
        half = len(rows) // 2
        return pd.concat([self._scored(rows[:half]), self._scored(rows[half:])], ignore_index=True)

    def _in_checked_order(self, request: _Request) -> pd.DataFrame:
        answers = self._answers(request)
        audited = self._audited(answers)
        if self.known:
            check_same_answers(self.known.answers, audited.iloc[request.known_places])
            return answers.drop(index=list(request.known_places))
        known = KnownRows.among(request.rows, audited, self.random)
        if known:
            # Nothing is known yet, so these rows are sent again, in another order.
            order = self.random.permutation(len(request.rows))
            again = self._answers(self._request([request.rows[place] for place in order]))
            check_same_answers(audited.iloc[order], self._audited(again))
            self.known = known
        return answers

    def _audited(self, answers: pd.DataFrame) -> pd.DataFrame:
        """Other columns may differ from call to call, as a request's ID does."""
        return answers[[self.output]] if self.output in answers.columns else answers

    def _answers(self, request: _Request) -> pd.DataFrame:
        start = monotonic()
        reply = parsed_reply(self._post(request))
        self._resize(request, monotonic() - start)
        answers = answers_in(reply, len(request.rows))
        self.answer_columns = self.answer_columns or list(answers.columns)
        if set(answers.columns) != set(self.answer_columns):
            raise ModelError("its replies do not all have the same columns.")
        blanks = int(self._audited(answers).isna().any(axis=1).sum())
        if blanks:
            raise ModelError(
                f"its reply is blank for {blanks:,} of {len(answers):,} rows. If the model "
                "declines some cases, leave them out with data.keep, or audit a column of its "
                "decisions."
            )
        return answers[self.answer_columns]

    def _post(self, request: _Request) -> bytes:
        """Blanks go as NaN, or as null once the server has shown that it takes only that."""
        if self.takes_nan or not _has_blanks(request):
            return self.endpoint.post(request.body)
        if self.takes_nan is None:
            try:
                reply = self.endpoint.post(request.body)
            except Refused as refusal:
                if refusal.status not in _UNREADABLE:
                    raise
            else:
                self.takes_nan = True
                return reply
        if b"Infinity" in request.body and any(inf in row or -inf in row for row in request.rows):
            raise ModelError("it refused inputs that hold infinite numbers.")
        reply = self.endpoint.post(request_body(self.columns, request.rows, with_nulls=True))
        self.takes_nan = False
        return reply

    def _resize(self, request: _Request, seconds: float) -> None:
        room = min(_MOST_BYTES / len(request.body), _MOST_SECONDS / max(seconds, 1e-6))
        self.batch_rows = min(max(int(room * len(request.rows)), _FIRST_ROWS), self.most_rows)
