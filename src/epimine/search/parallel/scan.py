"""For --keep closed and maximal: whether a type that is too rare to have a row extends a set."""

from epimine.runtime.arrays import Longs, signed, unsigned
from epimine.runtime.intrinsics import trailing_zeros
from epimine.runtime.jit import helper
from epimine.search.parallel.baskets import BY_GROUP, BY_LENGTH, Baskets
from epimine.search.parallel.matrix import Matrix
from epimine.search.parallel.state import Record, Records


@helper
def has_rarer_extension(
    baskets: Baskets,
    matrix: Matrix,
    words: Records,
    weighing: int,
    support: int,
    least: int,
    status: Record,
    totals: Longs,
) -> bool:
    """Whether a rank from `status.outside` on has a support of `least` in the baskets `words`, which have `support`.

    It stops once no type can reach that, which is soon if `least` is near `support`.
    """
    status.scans += 1
    best, unseen, group = 0, support + (weighing == BY_GROUP), -1
    for word in words:
        held = word.bits
        while held:
            # A run of bits, as far as its baskets are neighbours in the log too.
            bit = trailing_zeros(held)
            gaps = ~signed(unsigned(held) >> unsigned(bit))
            length, place = trailing_zeros(gaps) if gaps else 64, 64 * word.place + bit
            first = signed(matrix.origins[place])
            while matrix.origins[place + length - 1] != first + length - 1:
                length -= 1
            held &= -2 << bit + length - 1
            stop = first + length
            events = range(unsigned(baskets.event_firsts[first]), unsigned(baskets.event_stops[stop - 1]))
            for event in events:
                begin, end = max(baskets.firsts[event], first), min(baskets.stops[event], stop)
                if baskets.types[event] < status.outside or begin >= end:
                    continue
                # The scan that last met the type, its total in that scan, and the group where it was met.
                scan = 3 * baskets.types[event]
                total, met_in = scan + 1, scan + 2
                if totals[scan] != status.scans:
                    totals[scan], totals[total], totals[met_in] = status.scans, 0, -1
                if weighing == BY_GROUP:
                    totals[total] += totals[met_in] != baskets.marks[begin]
                    totals[met_in] = baskets.marks[begin]
                else:
                    totals[total] += baskets.marks[end] - baskets.marks[begin] if weighing == BY_LENGTH else end - begin
                best = max(best, totals[total])
            status.work += 4 * len(events)
            if weighing == BY_GROUP:
                unseen, group = unseen - (baskets.marks[first] != group), baskets.marks[first]
            else:
                unseen -= baskets.marks[stop] - baskets.marks[first] if weighing == BY_LENGTH else length
            if best >= least or best + unseen < least:
                return best >= least
    return False
