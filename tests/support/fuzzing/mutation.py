"""Mutations that keep an input's outer structure whole, so that it gets past checksums."""

import ast
import warnings
from contextlib import suppress

import msgpack

from exprser import values
from sample_trees import VALUES

_NUMBERS = [0, 1, 2, -1, 255, 256, 2**31, 2**63 - 1, -(2**63), 2**64 - 1, 1e308, float("nan")]
_WORDS = ["", "a", "__class__", "eval", "is", "pop", "dict", "list[int]", "\ud800", "a" * 300]


class Map(list):
    """A msgpack map as its keys and values in turn, so that any of them can be changed."""


class Nested(list):
    """A binary that itself holds msgpack, as its one item."""


def parse(data):
    def opened(items):
        for at, item in enumerate(items):
            if type(item) is bytes and item[:1] >= b"\x80":
                with suppress(ValueError):
                    items[at] = Nested([parse(item)])
        return items

    return msgpack.unpackb(
        data,
        strict_map_key=False,
        unicode_errors="surrogatepass",
        max_ext_len=0,
        list_hook=opened,
        object_pairs_hook=lambda pairs: opened(Map(part for pair in pairs for part in pair)),
    )


def write(item):
    packer = msgpack.Packer(unicode_errors="surrogatepass")
    if not isinstance(item, list):
        return packer.pack(item)
    if type(item) is Nested:
        return packer.pack(b"".join(map(write, item)))
    if type(item) is Map:
        pairs = len(item) // 2
        return packer.pack_map_header(pairs) + b"".join(map(write, item[: 2 * pairs]))
    return packer.pack_array_header(len(item)) + b"".join(map(write, item))


_ATOMS = [*map(values.encode, [*VALUES, *_NUMBERS, *_WORDS, range(10**18)])]


def _places(item):
    for at, part in enumerate(item):
        yield item, at
        if isinstance(part, list):
            yield from _places(part)


def changed_bytes(data, rng, pieces=()):
    """`data` with one stretch replaced: by nothing, noise, a repeat or one of `pieces`."""
    start = rng.randint(0, len(data))
    stop = start + rng.choice([0, 1, 1, 2, 16])
    repeated = data[start:stop] * rng.choice([2, 3, 200])
    new = rng.choice([b"", rng.randbytes(1), repeated, *rng.sample(pieces, min(len(pieces), 4))])
    return data[:start] + new + data[stop:]


def changed_msgpack(data, rng, donor):
    """`data` with one of its items, at any depth, changed. `donor` lends parts."""
    try:
        root, lender = [parse(data)], [parse(donor)]
        # Most places are leaves, so half of the changes go to the outer structure.
        parent, at = rng.choice([*_places(root)][: rng.choice([8, None])])
        old, (owner, position) = parent[at], rng.choice([*_places(lender)])
        choices = [[owner[position]], [parse(rng.choice(_ATOMS))], [], [old, old], [[old]]]
        if type(old) is int:
            choices += [[rng.randrange(48)], [old ^ 1]] * 2
        elif type(old) is str:
            texts = [each[n] for each, n in _places(lender) if type(each[n]) is str]
            noisy = changed_bytes(old.encode(errors="replace"), rng).decode(errors="replace")
            choices += [[rng.choice(texts or _WORDS)]] * 3 + [[noisy]]
        elif type(old) is bytes:
            choices += [[changed_bytes(old, rng)], [rng.choice(_ATOMS)]]
        elif isinstance(old, list):
            alike = [each[n] for each, n in _places(lender) if type(each[n]) is type(old)]
            choices += [[rng.choice(alike or [old])]] * 4
        parent[at : at + 1] = rng.choice(choices)
        mutated = b"".join(map(write, root))
    except (ValueError, RecursionError):
        return changed_bytes(data, rng)
    return changed_bytes(mutated, rng) if rng.random() < 0.05 else mutated


def changed_python(text, rng, donor):
    """`text` with one expression replaced by one of `donor`, or with a few bytes changed."""
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if rng.random() < 0.8:
            old, new = (
                rng.choice(
                    [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.expr)] or [None]
                )
                for source in (text, donor)
            )
            if old and new and old.end_lineno == 1:
                spliced = f"({ast.unparse(new)})".encode()
                return text[: old.col_offset] + spliced + text[old.end_col_offset :]
    return changed_bytes(text, rng, [b"(", b")", b"*", b"**", b":=", b"\n", b"\\", b'f"{', b"\0"])
