"""Picks lines out of a block of text by one of their words, many times faster than a pattern."""

from collections.abc import Callable, Collection

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def sifted(
    block: bytes, gaps: bytes, places: Collection[int], may_be_wanted: Callable[[bytes], bool]
) -> bytes:
    """The lines that may have a wanted word at one of `places`. Spaces and `gaps` part words."""
    block = b"\n" + block + b"\n" + b"? " * (max(places) + 8)  # so that no line runs out of words
    text = np.frombuffer(block, np.uint8)
    in_gap = text <= ord(" ")
    for gap in gaps:
        in_gap |= text == gap
    starts, breaks = np.flatnonzero(in_gap[:-1] > in_gap[1:]) + 1, np.flatnonzero(text == ord("\n"))
    firsts, kept = starts.searchsorted(breaks[:-1]), np.zeros(len(breaks) - 1, bool)
    for place in places:
        at = starts[firsts + place]
        # A word's first eight bytes, as one number, with zeros from its end on.
        heads, ends = (sliding_window_view(a, 8)[at].view("<u8").ravel() for a in (text, in_gap))
        heads &= (ends - np.uint64(1)) & ~ends
        distinct, which = np.unique(heads, return_inverse=True)
        words = distinct.view("S8").tolist()
        kept |= np.array(list(map(may_be_wanted, words)), bool)[which]
    lines = np.flatnonzero(kept)
    spans = zip(breaks[lines].tolist(), breaks[lines + 1].tolist(), strict=True)
    return b"".join([block[start:end] for start, end in spans])
