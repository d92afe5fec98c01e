import pytest

from epimine import parse
from epimine.episodes.outline import outline


@pytest.mark.parametrize(
    "lines",
    [
        ["A"],
        ["A & B", "  -> C | D", "  -[1m..5m]-> E", "  -> !F"],
        ['"a, b -> {c"', '  -> "say \\" -> }"', "  -> link - down"],
        ["A", "  -> {B", "      -> {C,", "          D},", "      E}", "  -> F"],
    ],
)
def test_each_part_has_its_line_and_the_lines_parse_as_the_episode(lines):
    episode = parse("\n".join(lines))
    assert outline(episode.text) == lines
