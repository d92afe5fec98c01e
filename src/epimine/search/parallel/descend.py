"""The search itself, depth first, as a kernel that pauses and resumes.

A set is extended only by types that are commoner than its own. For --keep closed and maximal it also carries the
types that extend it in other branches: if one of those is implied, nothing below can be kept (as in Uno's LCM).
"""

from epimine.runtime.arrays import signed, unsigned
from epimine.runtime.intrinsics import count_ones, take_number, trailing_zeros
from epimine.runtime.jit import helper, inline, kernel
from epimine.runtime.vectors import VECTOR_BYTES, all_bytes, load
from epimine.search.parallel.baskets import BY_COUNT, BY_GROUP, Baskets
from epimine.search.parallel.bitsets import count_extensions, intersect, row_has_all
from epimine.search.parallel.listing import clear, has_room, insert, list_choices, write_set
from epimine.search.parallel.matrix import Matrix, Ranking, fill_for_type, words_for
from epimine.search.parallel.scan import has_rarer_extension
from epimine.search.parallel.state import KEEP_ALL, KEEP_CLOSED, KEEP_MAXIMAL, Record, Records, SetGoal, Sets, SetStack
from epimine.search.parallel.table import fill_table, types_for_table
from epimine.search.threshold import least_support

_WORK_PER_CALL, _WORK_PER_SET = 30_000_000, 50  # about a nanosecond each
_FEW_WORDS, _NOT_COUNTED = 32, -1


@inline
def _project(baskets: Baskets, ranking: Ranking, own: Matrix, stack: SetStack, status: Record, rank: int) -> int:
    """Fill the thread's matrix for a first type. Returns the number of commoner types that it meets."""
    for row in stack.used[: status.used_rows]:
        for word in range(unsigned(row * status.used_stride), unsigned((row + 1) * status.used_stride)):
            own.bits[word] = 0
        own.is_used[row] = 0
    fill_for_type(baskets, ranking, own, rank)
    own.is_used[rank], count = 1, 0
    for first in range(0, rank + 1, VECTOR_BYTES):
        used = load(own.is_used, first) >= all_bytes(1)
        while used:
            stack.used[unsigned(count)] = stack.extensions[unsigned(count)].rank = first + trailing_zeros(used)
            used, count = used & used - 1, count + 1
    status.used_rows, status.used_stride = count, words_for(ranking.sizes[rank])
    status.projections += 1
    status.work += 16 * ranking.sizes[rank] + rank // VECTOR_BYTES
    return count - 1


@inline
def _may_be_first(ranking: Ranking, goal: SetGoal, rank: int) -> bool:
    return rank < len(ranking.labels) and ranking.supports[rank] >= goal.floor and len(goal.required) < goal.max_size


@inline
def _begin_task(
    baskets: Baskets,
    ranking: Ranking,
    shared: Matrix,
    own: Matrix,
    goal: SetGoal,
    stack: SetStack,
    status: Record,
    rank: int,
) -> None:
    """Make level 0 the required types and a first type. The first task has no first type, and a `rank` under `head`."""
    level, has_type = stack.levels[0], rank >= goal.head
    status.is_shared = rank < ranking.shared
    count = len(baskets.event_firsts) if status.is_shared else ranking.sizes[rank]
    status.stride, status.outside = words_for(count), max(ranking.shared, rank + 1)
    level.first_word, level.stop_word = 0, (count + 63) >> 6
    for place in range(level.stop_word):
        stack.words[place].place, stack.words[place].bits = place, -1
    stack.words[level.stop_word - 1].bits = signed(unsigned(-1) >> unsigned(-count & 63))
    level.first = level.implied = level.size = 0
    level.support = ranking.supports[rank] if has_type else ranking.total
    if len(goal.required) + has_type >= goal.max_size:
        level.tail = level.stop = 0
    elif status.is_shared:
        level.tail = rank if has_type else goal.head
        level.stop = level.tail if goal.keep == KEEP_ALL else ranking.shared - has_type
        for index in range(level.stop):
            stack.extensions[index].rank = index + (has_type and index >= rank)
        if has_type:
            level.stop_word = intersect(
                stack.words, signed(0), level.stop_word, shared.bits, rank * status.stride, signed(0)
            )
    else:
        level.tail = level.stop = _project(baskets, ranking, own, stack, status, rank)
    clear(stack.sets, signed(0))
    for index in range(len(goal.required) + has_type):
        label = goal.required[index] if index < len(goal.required) else ranking.labels[rank]
        insert(stack.sets, signed(0), level.size, signed(label), signed(0))
        level.size += 1


@inline
def _extend(ranking: Ranking, matrix: Matrix, goal: SetGoal, stack: SetStack, status: Record, width: int) -> bool:
    """Make the next level the top set with its next extension, unless that leads to no answer."""
    level, child = stack.levels[unsigned(status.depth)], stack.levels[unsigned(status.depth + 1)]
    extensions, chosen = stack.extensions, level.next
    rank, child.support = extensions[unsigned(chosen)].rank, extensions[unsigned(chosen)].support
    child.size, child.implied, commoner = level.size + 1, level.implied, chosen - level.first
    level.next += 1
    if child.support < least_support(goal, child.size) or child.size + child.implied + commoner < goal.min_size:
        return False
    source = status.depth * width
    insert(stack.sets, source, level.size, signed(ranking.labels[unsigned(rank)]), source + width)
    child.first, child.tail = level.stop, level.stop + commoner
    child.stop = child.tail if goal.keep == KEEP_ALL else 2 * level.stop - level.first - 1
    child.first_word = child.stop_word = level.stop_word
    if child.size < goal.max_size and (commoner or goal.keep != KEEP_ALL):
        for index in range(child.stop - child.first):
            sibling = level.first + index + (index >= commoner)
            extensions[unsigned(child.first + index)].rank = extensions[unsigned(sibling)].rank
        row = rank * status.stride
        child.stop_word = intersect(stack.words, level.first_word, level.stop_word, matrix.bits, row, level.stop_word)
    return True


@inline
def _count(
    baskets: Baskets, ranking: Ranking, matrix: Matrix, goal: SetGoal, stack: SetStack, status: Record, level: Record
) -> None:
    """Count a level's extensions, and drop those that are not frequent."""
    words, extensions = stack.words[level.first_word : level.stop_word], stack.extensions[level.first : level.stop]
    least, counted = least_support(goal, level.size + 1), extensions
    if goal.keep == KEEP_CLOSED and baskets.weighing != BY_GROUP and len(words) > _FEW_WORDS:
        # Of the other branches' types, it matters only whether they are implied, and a few words mostly refute that.
        counted = extensions[: level.tail - level.first]
        for other in extensions[len(counted) :]:
            is_implied = row_has_all(words, matrix.bits, other.rank * status.stride)
            other.support = level.support if is_implied else _NOT_COUNTED
    count_extensions(baskets.weighing, ranking.planes, matrix, status.stride, words, counted, stack.terms, stack.shifts)
    status.work += len(words) * len(counted) * ranking.planes + len(extensions)
    kept = in_tail = 0
    for index in range(len(extensions)):
        rank, support = extensions[unsigned(index)].rank, extensions[unsigned(index)].support
        extensions[unsigned(kept)].rank, extensions[unsigned(kept)].support = rank, support
        kept += (support >= least) | (support == _NOT_COUNTED)
        in_tail += (support >= least) & (level.first + index < level.tail)
    level.tail, level.stop = level.first + in_tail, level.first + kept


@inline
def _sort_by_support(extensions: Records) -> None:
    """They are nearly in order already."""
    for index in range(1, len(extensions)):
        rank, support, place = extensions[unsigned(index)].rank, extensions[unsigned(index)].support, index
        while place and extensions[unsigned(place - 1)].support < support:
            extensions[unsigned(place)] = extensions[unsigned(place - 1)]
            place -= 1
        extensions[unsigned(place)].rank, extensions[unsigned(place)].support = rank, support


@inline
def _is_implied(baskets: Baskets, matrix: Matrix, stack: SetStack, status: Record, level: Record, index: int) -> bool:
    """Whether an extension is in all of the level's baskets, for which being in all of its groups is not enough."""
    extension = stack.extensions[unsigned(index)]
    return extension.support == level.support and (
        baskets.weighing != BY_GROUP
        or row_has_all(stack.words[level.first_word : level.stop_word], matrix.bits, extension.rank * status.stride)
    )


@inline
def _take_implied(
    baskets: Baskets, ranking: Ranking, matrix: Matrix, stack: SetStack, status: Record, level: Record
) -> None:
    """Move the implied types from the front of the level's sorted tail to the choices."""
    index = level.first
    while index < level.tail and stack.extensions[unsigned(index)].support == level.support:
        if _is_implied(baskets, matrix, stack, status, level, index):
            choice, extension = stack.choices[level.implied], stack.extensions[index]
            choice.label, choice.bit = ranking.labels[extension.rank], 0
            extension.rank = stack.extensions[level.first].rank
            level.first, level.implied = level.first + 1, level.implied + 1
            status.implied += 1
        index += 1


@inline
def _begin_listing(
    baskets: Baskets, ranking: Ranking, matrix: Matrix, goal: SetGoal, stack: SetStack, status: Record, level: Record
) -> None:
    """Choose the extensions for a table, if any, and leave the others to be tried one by one."""
    words, tail, types = stack.words[level.first_word : level.stop_word], stack.extensions[level.first : level.tail], 0
    room = goal.max_size - level.size
    if baskets.weighing != BY_GROUP and room > 1 and len(tail) > 3:
        types = types_for_table(tail, level.support, goal.floor, room, len(words), ranking.planes)
    if types:
        fill_table(matrix, status.stride, words, tail[:types], stack.keys, stack.cells[: 1 << types])
        for index in range(types):
            choice = stack.choices[level.implied + index]
            choice.label, choice.bit = ranking.labels[tail[index].rank], 1 << index
        status.tables += 1
        status.work += 100 * len(words) + (2 << types)
    level.next, stack.cells[0] = level.first + types, level.support
    status.next_choice, stack.picks[0].cell = level.implied + types - 1 if room else -1, 0


@inline
def _whole_tail_is_frequent(
    baskets: Baskets, ranking: Ranking, matrix: Matrix, goal: SetGoal, stack: SetStack, status: Record, level: Record
) -> bool:
    """If so, only the set with all of it can be maximal (Bayardo's look-ahead), and the level gets its baskets."""
    first, stop = level.first_word, level.stop_word
    for extension in stack.extensions[level.first : level.tail]:
        status.work += stop - first
        stop = intersect(stack.words, first, stop, matrix.bits, extension.rank * status.stride, level.stop_word)
        first = level.stop_word
    whole = stack.extensions[level.stop : level.stop + 1]
    whole[0].rank = stack.extensions[level.first].rank
    words = stack.words[first:stop]
    count_extensions(baskets.weighing, ranking.planes, matrix, status.stride, words, whole, stack.terms, stack.shifts)
    if whole[0].support < goal.floor:
        return False
    level.first_word, level.stop_word, level.support = first, stop, whole[0].support
    status.look_aheads += 1
    return True


@helper
def _is_kept(
    baskets: Baskets,
    ranking: Ranking,
    matrix: Matrix,
    goal: SetGoal,
    stack: SetStack,
    status: Record,
    level: Record,
    place: int,
) -> bool:
    """For closed or maximal sets: give the level's set, at `place`, the types that it must have, and judge it."""
    level.next = level.first
    # A set of the greatest size is always kept, so nothing is cut off while one can be reached.
    may_prune = level.size + level.tail - level.first < goal.max_size
    has_rarer = status.outside < len(ranking.labels)
    if may_prune:
        _take_implied(baskets, ranking, matrix, stack, status, level)
        if (
            goal.keep == KEEP_MAXIMAL
            and level.tail - level.first > 1
            and _whole_tail_is_frequent(baskets, ranking, matrix, goal, stack, status, level)
        ):
            for extension in stack.extensions[level.first : level.tail]:
                stack.choices[level.implied].label = ranking.labels[extension.rank]
                level.implied += 1
            level.first = level.tail
            _count(baskets, ranking, matrix, goal, stack, status, level)
        for choice in stack.choices[: level.implied]:
            insert(stack.sets, place, level.size, choice.label, place)
            level.size += 1
        level.next, level.implied = level.first, 0
    words = stack.words[level.first_word : level.stop_word]
    if may_prune and level.tail > level.first:
        is_absorbed = False
        for index in range(level.tail, level.stop):
            is_absorbed = is_absorbed or _is_implied(baskets, matrix, stack, status, level, index)
        if has_rarer and not is_absorbed:
            count = 0
            for word in words:
                count += count_ones(word.bits)
            is_absorbed = has_rarer_extension(
                baskets, matrix, words, signed(BY_COUNT), count, count, status, stack.totals
            )
        if is_absorbed:
            level.next = level.tail
            status.pruned += 1
            return False
    least = goal.floor if goal.keep == KEEP_MAXIMAL else level.support
    for extension in stack.extensions[level.first : level.stop]:
        if extension.support >= least:
            return False
    return not (
        has_rarer
        and level.size < goal.max_size
        and has_rarer_extension(baskets, matrix, words, baskets.weighing, level.support, least, status, stack.totals)
    )


@kernel
def descend(
    baskets: Baskets, ranking: Ranking, shared: Matrix, own: Matrix, goal: SetGoal, stack: SetStack, found: Sets
) -> None:
    """Take tasks and write their sets, until `found` is full, the stack too shallow, or a moment's work is done."""
    status, width = stack.status[0], len(stack.sets) // len(stack.levels)
    status.rows = status.members = status.work = status.passed = 0
    while status.work < _WORK_PER_CALL and status.depth + status.height + 2 < len(stack.levels):
        if not has_room(found, status.rows, status.members, width):
            return
        if status.next_choice >= 0:
            list_choices(goal, stack, status, width, found)
            continue
        status.work += _WORK_PER_SET
        if status.depth < 0:
            rank = goal.head - 1 + take_number(goal.next_task)
            if rank >= goal.head and not _may_be_first(ranking, goal, rank):
                status.is_done = True
                return
            _begin_task(baskets, ranking, shared, own, goal, stack, status, rank)
        elif stack.levels[unsigned(status.depth)].next == stack.levels[unsigned(status.depth)].tail:
            status.depth -= 1
            continue
        matrix = shared if status.is_shared else own
        if status.depth >= 0 and not _extend(ranking, matrix, goal, stack, status, width):
            continue

        status.depth += 1
        level, place = stack.levels[unsigned(status.depth)], status.depth * width
        if level.size >= goal.max_size:
            level.tail = level.stop = level.first
        if level.stop > level.first:
            _count(baskets, ranking, matrix, goal, stack, status, level)
            if level.size + 1 < goal.max_size:
                _sort_by_support(stack.extensions[level.first : level.tail])
        if goal.keep == KEEP_ALL:
            _take_implied(baskets, ranking, matrix, stack, status, level)
            _begin_listing(baskets, ranking, matrix, goal, stack, status, level)
            is_answer = level.size >= goal.min_size
        else:
            is_answer = _is_kept(baskets, ranking, matrix, goal, stack, status, level, place)
            is_answer &= level.size >= goal.min_size
        if is_answer:
            write_set(found, status.rows, status.members, stack.sets, place, level.size, level.support)
            status.rows, status.members = status.rows + 1, status.members + level.size
        else:
            status.passed += 1
