"""The bytes of a chunk in the store: little-endian numbers or UTF-8, then Zstandard and CRC-32C."""

from collections.abc import Mapping
from typing import Any

import google_crc32c
import numpy as np
from numcodecs import VLenUTF8, Zstd
from numpy.typing import ArrayLike

ZSTD_LEVEL = 1
CRC_BYTES = 4  # at the end of each chunk


def chunk_bytes(values: ArrayLike, metadata: Mapping[str, Any]) -> bytes:
    """What zarr would write for one whole chunk of the array that has this `metadata`.

    A cell has some 25 small chunks, and takes over three times as long to write through zarr.
    """
    shape = metadata["chunk_grid"]["configuration"]["chunk_shape"]
    whole = np.broadcast_to(values, shape)
    if metadata["data_type"] == "string":
        plain = VLenUTF8().encode(whole.astype(str).astype(object).ravel())
    else:
        plain = whole.astype(np.dtype(metadata["data_type"]).newbyteorder("<")).tobytes()
    packed = bytes(Zstd(level=ZSTD_LEVEL).encode(plain))
    return packed + google_crc32c.value(packed).to_bytes(CRC_BYTES, "little")
