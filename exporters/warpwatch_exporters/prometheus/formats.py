"""Content negotiation."""

import struct
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from warpwatch_exporters.model import Family
from warpwatch_exporters.prometheus import protobuf, text

_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\x04\xff"


@dataclass(frozen=True, slots=True)
class Format:
    content_type: str
    encode: Callable[[Sequence[Family]], bytes]
    end: bytes = b""


class Encoder:
    """Reuses the bytes of each family that is the very one that it was given last time."""

    def __init__(self) -> None:
        self._last: dict[tuple[Format, int], tuple[Family, bytes]] = {}
        self._deflated: dict[bytes, bytes] = {}

    def encode(self, chosen: Format, families: Sequence[Family], gzip: bool = False) -> bytes:
        # An entry holds its family, so that no other can take its id.
        keys = [(chosen, id(family)) for family in families]
        self._last = last = {key: self._last[key] for key in keys if key in self._last}
        for key, family in zip(keys, families, strict=True):
            if key not in last:
                last[key] = family, chosen.encode([family]).removesuffix(chosen.end)
        pieces = [*(last[key][1] for key in keys), chosen.end]
        return self._gzipped(pieces) if gzip else b"".join(pieces)

    def _gzipped(self, pieces: list[bytes]) -> bytes:
        """One member, since some clients read no second. A full flush lets a piece stand alone."""
        old, deflater, crc = self._deflated, zlib.compressobj(1, wbits=-zlib.MAX_WBITS), 0
        self._deflated = new = {piece: old[piece] for piece in pieces if piece in old}
        for piece in pieces:
            crc = zlib.crc32(piece, crc)
            if piece not in new:
                new[piece] = deflater.compress(piece) + deflater.flush(zlib.Z_FULL_FLUSH)
        trailer = struct.pack("<II", crc, sum(map(len, pieces)) % 2**32)
        return b"".join([_GZIP_HEADER, *map(new.__getitem__, pieces), deflater.flush(), trailer])


FORMATS = (
    Format("text/plain; version=0.0.4; charset=utf-8", text.plain),
    Format(
        "application/openmetrics-text; version=1.0.0; charset=utf-8", text.openmetrics, b"# EOF\n"
    ),
    Format(
        "application/vnd.google.protobuf; proto=io.prometheus.client.MetricFamily; "
        "encoding=delimited",
        protobuf.delimited,
    ),
)


@dataclass(frozen=True, slots=True)
class _Choice:
    name: str
    parameters: Mapping[str, str]
    quality: float


def choose_format(accept: str) -> Format:
    """The format that the client likes best, or text if it likes none."""
    choices = list(_choices(accept))
    best = max(FORMATS, key=lambda each: _rank(each, choices))
    return best if _rank(best, choices)[0] > 0 else FORMATS[0]


def accepts_gzip(accept_encoding: str) -> bool:
    quality = {choice.name: choice.quality for choice in _choices(accept_encoding)}
    gzip = quality.get("gzip", quality.get("*", 0.0))
    return gzip > 0 and gzip >= quality.get("identity", 0.0)


def _rank(candidate: Format, choices: Sequence[_Choice]) -> tuple[float, int]:
    """The quality and earliness of the most specific choice that covers a format."""
    offer = next(_choices(candidate.content_type))
    for name in (offer.name, offer.name.partition("/")[0] + "/*", "*/*"):
        ranks = [
            (choice.quality, -position)
            for position, choice in enumerate(choices)
            if choice.name == name
            and all(choice.parameters.get(k, v) == v for k, v in offer.parameters.items())
        ]
        if ranks:
            return max(ranks)
    return 0.0, 0


def _choices(header: str) -> Iterator[_Choice]:
    for item in header.lower().split(","):
        name, *rest = item.split(";")
        pairs = (parameter.partition("=") for parameter in rest)
        parameters = {key.strip(): value.strip(' \t"') for key, _, value in pairs}
        try:
            quality = float(parameters.pop("q", "1"))
        except ValueError:
            continue
        if 0 <= quality <= 1:
            yield _Choice(name.strip(), parameters, quality)
