"""A trial's record as plain bytes, for the store and for another process. Reading them runs no code."""

import io
import json

import numpy as np

from vitruv.harness.contract.trials import Record, Status
from vitruv.metrics.slips import Probe


def encode_record(record: Record) -> bytes:
    text, arrays = record_parts(record)
    return b"%b\n%b" % (text.encode(), arrays or b"")


def decode_record(encoded: bytes) -> Record:
    text, _, arrays = encoded.partition(b"\n")
    return record_of(text.decode(), arrays)


def record_parts(record: Record) -> tuple[str, bytes | None]:
    """One line of JSON, and an `.npz` if it has arrays."""
    valid = None if record.valid is None else [len(record.valid), np.packbits(record.valid).tobytes().hex()]
    plain = record.status, record.reason, record.values, record.items, record.facts, record.warnings
    text = _as_json([*plain, valid, record.extremes, record.probes, record.undefined])
    if not record.arrays:
        return text, None
    stream = io.BytesIO()
    np.savez(stream, allow_pickle=False, **record.arrays)
    return text, stream.getvalue()


def record_of(text: str, arrays: bytes | None) -> Record:
    status, reason, values, items, facts, warnings, valid, extremes, probes, undefined = json.loads(text)
    record = Record(Status(status), reason, values, items, facts=facts, warnings=warnings, undefined=tuple(undefined))
    record.extremes = {name: (lowest, highest) for name, (lowest, highest) in extremes.items()}
    record.probes = tuple(Probe(*probe) for probe in probes)
    if valid:
        record.valid = np.unpackbits(np.frombuffer(bytes.fromhex(valid[1]), np.uint8), count=valid[0]).astype(bool)
    if arrays:
        record.arrays = dict(np.load(io.BytesIO(arrays), allow_pickle=False))
    return record


def _plain(value: np.generic) -> object:
    return value.tolist()


_as_json = json.JSONEncoder(default=_plain).encode
