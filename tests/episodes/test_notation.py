import random

import pytest
import reference
from random_logs import random_episode

from epimine import EpimineError, parse
from epimine.episodes import event, parallel, serial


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
        names = ["".join(rng.choices('ab {},&"->=+@\\\n\t\x00\x85\xa0é', k=rng.randint(1, 4))) for _ in range(3)]
        episode = serial([event(names[0]), parallel(map(event, names[1:]))])
        assert parse(episode.text).types == episode.types
        assert episode.text[0] not in "=+-@"


@pytest.mark.parametrize(
    "text", ["", "A ->", "{A, B", "A, B", "A}", "{}", '"A', '""', "A & {B, C}", 'A "B"', "{" * 10_000]
)
def test_a_malformed_episode_is_refused_with_its_place(text):
    with pytest.raises(EpimineError, match="at character"):
        parse(text)
