"""The descriptor that gfx1250's tensor instructions take, which the host builds for a `TensorDescriptor`."""

from __future__ import annotations

from typing import Any

from ..arrays import address_of

_BYTES = 80
# The first bit of each field, for each axis from the innermost. That axis has no stride.
_LENGTH_AT = (176, 208, 384, 416, 560)
_TILE_AT = (240, 256, 272, 496, 592)
_STRIDE_AT = (288, 336, 448, 512)
_VALID_AT, _ADDRESS_AT, _TYPE_AT = 0, 64, 126
_SIZE_AT, _PADDED_AT, _PAD_INTERVAL_AT, _PAD_AMOUNT_AT = 144, 148, 150, 153


def _tile_of_a_wave(block: list[int], waves: int) -> list[int]:
    """Triton's compiler shares a block among the waves, halving its axes from the outermost."""
    if len(block) == 1:
        return [-(-block[0] // waves)]
    tile = []
    for length in block:
        shares = min(waves, 1 << length.bit_length() - 1)
        tile.append(-(-length // shares))
        waves //= shares
    return tile


def encode(descriptor: Any, layout: dict[str, Any], waves: int) -> bytes:
    bits = layout["elem_bits"]
    fields = {
        _VALID_AT: 1,
        _ADDRESS_AT: address_of(descriptor.base),
        _TYPE_AT: 2,
        _SIZE_AT: (bits // 8).bit_length() - 1,
    }
    for elements in layout.get("interval_padding_pairs", []):
        interval, amount = (count * bits // 32 for count in elements)
        if interval and amount:
            fields |= {_PADDED_AT: 1, _PAD_INTERVAL_AT: interval.bit_length() - 2, _PAD_AMOUNT_AT: amount - 1}
    fields |= zip(_LENGTH_AT, descriptor.shape[::-1], strict=False)
    fields |= zip(_TILE_AT, _tile_of_a_wave(layout["block_size"], waves)[::-1], strict=False)
    fields |= zip(_STRIDE_AT, descriptor.strides[-2::-1], strict=False)
    return sum(int(value) << at for at, value in fields.items()).to_bytes(_BYTES, "little")
