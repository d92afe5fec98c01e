"""The canonical text of many episodes at once. A Python string for each would cost more than finding them."""

from epimine.episodes.tree import PUNCTUATION, Shape
from epimine.graph.nodes import (
    EVENT,
    LEFT,
    NOTHING,
    OP,
    PARALLEL,
    RIGHT,
    SERIAL,
    SIMULTANEOUS,
    split_last,
)
from epimine.graph.views import write_view
from epimine.runtime.arrays import Bytes, Flags, Ints, Longs, signed, unsigned
from epimine.runtime.jit import helper, inline, kernel

# The texts begin with these marks, as if they were nodes -5 to -1, so that one routine copies everything.
ARROW = PUNCTUATION[Shape.SERIAL][1]
MARKS = [ARROW, PUNCTUATION[Shape.SIMULTANEOUS][1], *PUNCTUATION[Shape.PARALLEL]]
_THEN, _AND, _OPEN, _COMMA, _CLOSE = range(-len(MARKS), 0)
_SHIFT = len(MARKS)


@kernel
def lay_out(nodes: Ints, wanted: Flags, offsets: Longs) -> None:
    """Set the offsets of the `wanted` nodes' texts. Their operands must be wanted too.

    On entry `offsets` covers the marks and the types. Unwanted nodes get empty texts.
    """
    for node in range(len(nodes)):
        op, left, right = nodes[node, OP], nodes[node, LEFT], nodes[node, RIGHT]
        if op != EVENT:
            length = _length(offsets, left) + _length(offsets, right)
            length += _length(offsets, _THEN if op == SERIAL else _AND if op == SIMULTANEOUS else _COMMA)
            if op == PARALLEL and nodes[left, OP] != PARALLEL:
                length += _length(offsets, _OPEN) + _length(offsets, _CLOSE)
            offsets[_SHIFT + node + 1] = offsets[_SHIFT + node] + length * wanted[node]


@inline
def _length(offsets: Longs, node: int) -> int:
    return offsets[_SHIFT + node + 1] - offsets[_SHIFT + node]


@inline
def _copy(text: Bytes, offsets: Longs, node: int, place: int) -> int:
    source, target = unsigned(offsets[_SHIFT + node]), unsigned(place)
    for index in range(unsigned(_length(offsets, node))):
        text[target + index] = text[source + index]
    return place + _length(offsets, node)


@helper
def _precedes(text: Bytes, offsets: Longs, one: int, other: int) -> bool:
    """UTF-8 bytes sort as their code points do."""
    for index in range(min(_length(offsets, one), _length(offsets, other))):
        ours, theirs = text[offsets[_SHIFT + one] + index], text[offsets[_SHIFT + other] + index]
        if ours != theirs:
            return ours < theirs
    return _length(offsets, one) < _length(offsets, other)


@helper
def _write_parallel(nodes: Ints, offsets: Longs, text: Bytes, parts: Ints, node: int) -> None:
    place = _copy(text, offsets, _OPEN, offsets[_SHIFT + node])
    count = 0
    while node != NOTHING:
        node, part = split_last(nodes, PARALLEL, node)
        slot = count
        while slot and _precedes(text, offsets, signed(parts[slot - 1]), part):
            parts[slot] = parts[slot - 1]
            slot -= 1
        parts[slot] = part
        count += 1
    for slot in range(count - 1, -1, -1):
        place = _copy(text, offsets, _COMMA if slot else _CLOSE, _copy(text, offsets, parts[slot], place))


@kernel
def write_texts(nodes: Ints, offsets: Longs, text: Bytes, parts: Ints) -> None:
    for node in range(len(nodes)):
        op = nodes[node, OP]
        if op == EVENT or _length(offsets, node) == 0:
            continue
        if op == PARALLEL:
            _write_parallel(nodes, offsets, text, parts, node)
        else:
            place = _copy(text, offsets, nodes[node, LEFT], offsets[_SHIFT + node])
            _copy(text, offsets, nodes[node, RIGHT], _copy(text, offsets, _THEN if op == SERIAL else _AND, place))


@kernel
def view_texts(chosen: Longs, offsets: Longs, text: Bytes, views: Ints) -> None:
    for row in range(len(chosen)):
        write_view(text, offsets[_SHIFT + chosen[row]], _length(offsets, chosen[row]), views[row])


@kernel
def rank_sequences(nodes: Ints, inner_order: Longs, scratch: Ints, ranks: Longs) -> None:
    """Number the nodes, which must be plain serial episodes, so that those of one size are in the order of their texts.

    Last steps sort by their codes. The others have an arrow after them, and sort as in `inner_order`. So a prefix has a
    range of numbers: first for its steps, and then a range for each of those. `scratch` has four rows of zeros, each
    with a place for each node and a last one for the empty prefix.
    """
    extensions, by_type, type_starts, taken = scratch[0], scratch[1], scratch[2], scratch[3]
    types = len(inner_order)
    for node in range(len(nodes) - 1, -1, -1):
        extensions[_prefix_of(nodes, types, node)] += extensions[node] + 1
        type_starts[nodes[node, RIGHT]] += 1
    for code in range(types):
        type_starts[code + 1] += type_starts[code]
    for node in range(len(nodes)):
        type_starts[nodes[node, RIGHT]] -= 1
        by_type[type_starts[nodes[node, RIGHT]]] = node
    for node in by_type[: len(nodes)]:
        prefix = _prefix_of(nodes, types, signed(node))
        ranks[node] = taken[prefix]
        taken[prefix] += 1
    # Each node's number of extensions gives way to where their range begins: first within its prefix's, then overall.
    begins = extensions
    for code in inner_order:
        for node in by_type[type_starts[code] : type_starts[code + 1]]:
            prefix = _prefix_of(nodes, types, signed(node))
            begins[node], taken[prefix] = taken[prefix], taken[prefix] + extensions[node]
    for node in range(types, len(nodes)):
        ranks[node] += begins[nodes[node, LEFT]]
        begins[node] += begins[nodes[node, LEFT]]


@inline
def _prefix_of(nodes: Ints, types: int, node: int) -> int:
    return signed(nodes[node, LEFT]) if node >= types else len(nodes)
