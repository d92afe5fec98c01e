import random

import pytest
import reference
from random_logs import random_episode

from epimine import EpimineError, parse
from epimine.episodes import Link, event, parallel, pattern, refuse_unquoted_types, serial
from epimine.episodes.notation import as_plain_episode


@pytest.mark.parametrize(
    ("typed", "canonical"),
    [
        ("A->B", "A -> B"),
        ("{B,A,  {C, A}}", "{A, B, C}"),
        ("{A}", "A"),
        ("A -> {B -> C}", "A -> B -> C"),
        ("b & B & b -> link down", "B & b -> link down"),
        ('"A" -> "a, b"', 'A -> "a, b"'),
        ("=SUM(1) -> -1", '"=SUM(1)" -> "-1"'),
        ('"\\u001b[0m\\u009b"', '"\\u001b[0m\\u009b"'),
        ("e\u0301", "é"),
        ("B|A|B->C", "A | B -> C"),
        ("A|A", "A"),
        ("A-[60s..0.5h]->B", "A -[1m..30m]-> B"),
        ("A -[ 0s .. 1500ms ]-> B -[2.50..]-> C -[0..]-> D", "A -[..1500ms]-> B -[2.5..]-> C -[..]-> D"),
        ("A -> !C -> ! B -> !C -[1..2]-> D & E", "A -> !B -> !C -[1..2]-> D & E"),
        ("A -> !C -[0..10m]-> !B", "A -[..10m]-> !B -> !C"),
        ("!C -[..600s]-> !* -> A -[..]-> !B", "!* -> !C -[..10m]-> A -> !B"),
        ("{A -> B} -> !C", "A -> B -> !C"),
        ('"a|b" -> !"*" -> "!c" -> "d-[e]" -> f! -> <*>', '"a|b" -> !"*" -> "!c" -> "d-[e]" -> f! -> <*>'),
    ],
)
def test_canonical_text(typed, canonical):
    assert parse(typed).text == canonical


def test_random_episodes_print_as_the_reference_does():
    for seed in range(500):
        text = random_episode(random.Random(seed), max_size=8, simultaneous=True)
        assert parse(text).text == reference.show(reference.parse(text))


def test_any_name_parses_back():
    rng = random.Random(0)
    for _ in range(2000):
        names = ["".join(rng.choices('ab {},&|![*"->=+@\\\n\t\x00\x85\xa0é', k=rng.randint(1, 4))) for _ in range(3)]
        episode = serial([event(names[0]), parallel(map(event, names[1:]))])
        assert parse(episode.text).types == episode.types
        assert episode.text[0] not in "=+-@"
        episode = pattern([event(names[0])], [Link(absent=frozenset(names[1:])), Link(all_absent=True)])
        assert parse(episode.text).links == episode.links


@pytest.mark.parametrize(
    "text", ["", "A ->", "{A, B", "A, B", "A}", "{}", '"A', '""', "A & {B, C}", 'A "B"', "{" * 10_000]
)
def test_a_malformed_episode_is_refused_with_its_place(text):
    with pytest.raises(EpimineError, match="at character"):
        parse(text)


@pytest.mark.parametrize(
    ("text", "cause", "place"),
    [
        ("!A -> !B", "needs a step", 1),
        ("A -[5..1]-> B", "lower bound is above", 3),
        ("A -[1..5m]-> B", "has a unit", 3),
        ("A -[soon..]-> B", "not a duration", 3),
        ("A -[5m]-> B", "expected bounds", 3),
        ("A -[1...5]-> B", "expected bounds", 3),
        ("A -[..5m] B", "expected bounds", 3),
        ("A -[..5]-> !B -> C", "into the second", 3),
        ("A -[1..5]-> !B", "no lower bound", 3),
        ("!B -[1..]-> A", "no lower bound", 4),
        ("A -[..5]-> !B -[..6]-> !C", "share one bound", 15),
        ("A -> B | C & D", "types only", 6),
        ("A & B | C", "types only", 1),
        ("A -> !B | C", "one type", 9),
        ("A -> !{B, C}", "expected a type", 7),
        ("A -> *", "only after", 6),
        ("{A | B, C}", "inside", 4),
        ("{A -> !B, C}", "inside", 7),
        ("A -> {B, C} -> !D", "flat serial", 6),
    ],
)
def test_a_pattern_that_cannot_be_judged_is_refused_with_the_reason(text, cause, place):
    with pytest.raises(EpimineError, match=f"{cause}.* at character {place}\\."):
        parse(text)


def test_absences_add_nothing_to_the_size_and_alternatives_add_one():
    episode = parse("!X -> A | B -> !Y -[..5]-> C & D -> !*")
    assert (episode.size, episode.named_types) == (3, ("A", "B", "C", "D", "X", "Y"))
    assert [episode.prefix(steps).text for steps in (1, 2)] == ["!X -> A | B", "!X -> A | B -> !Y -[..5]-> C & D"]


def test_a_text_from_before_patterns_keeps_its_types():
    text = as_plain_episode('a|b -> {!c, *, "x|y, z"} -> d-[1..2]-> e & f!')
    assert parse(text).types == ("a|b", "!c", "*", "x|y, z", "d-[1..2]", "e", "f!")


def test_a_step_that_could_be_a_type_of_the_log_needs_quotes():
    types = ["a|b", "!c", "|", "a", "b", "c"]
    for text in ("a|b -> c", "a -> !c"):
        with pytest.raises(EpimineError, match="without quotes"):
            refuse_unquoted_types([parse(text)], types)
    refuse_unquoted_types(map(parse, ['"a|b" -> "!c"', '"a" | "b" -> !"c"', "a | b"]), types)
