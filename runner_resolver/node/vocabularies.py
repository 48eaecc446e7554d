"""Whether a tokenizer's file that is not JSON was cut short."""

from __future__ import annotations

import re

# How each format starts.
TIKTOKEN = re.compile(rb"[A-Za-z0-9+/=]+ 0\r?\n")
SENTENCEPIECE = re.compile(rb"\n.\n", re.DOTALL)
# With fewer, the start may be alike by chance.
_FEWEST_PIECES = 16


def ends_within_a_line(tiktoken: bytes) -> bool:
    """Each line has a token and its rank, which rises. The last line needs no newline."""
    if tiktoken.endswith(b"\n"):
        return False
    last_two = re.search(rb" (\d+)\s+\S+ (\d+)\s*\Z", tiktoken)
    return not last_two or int(last_two[2]) < int(last_two[1])


def ends_among_its_pieces(sentencepiece: bytes) -> bool:
    """It is a protocol buffer of fields that each give their length: the pieces, and then their settings."""
    at, tags = 0, []
    while at < len(sentencepiece):
        if sentencepiece[at] & 7 != 2:  # A field of another kind, so this is some other format.
            return False
        tags.append(sentencepiece[at])
        length = shift = 0
        for byte in sentencepiece[at + 1 : at + 6]:
            length, shift = length | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                break
        else:  # It ends within the length.
            length = len(sentencepiece)
        at += 1 + shift // 7 + length
    return len(tags) > _FEWEST_PIECES and (at > len(sentencepiece) or tags[-1] == tags[0])
