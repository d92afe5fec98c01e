"""The sentences round a readable table: what was read, and how support was counted."""

from collections.abc import Sequence

from epimine.episodes import Episode, Shape


def what_was_read(description: str) -> str:
    return f"Read {description}."


def chatter_advice(episodes: Sequence[Episode]) -> list[str]:
    """Advice, if most of the episodes are single types or repeat a type."""
    singles = sum(episode.shape is Shape.EVENT for episode in episodes)
    repeating = sum(len(set(episode.types)) < episode.size for episode in episodes)
    if len(episodes) < 10 or 2 * (singles + repeating) <= len(episodes):
        return []
    if repeating * 4 < singles:
        return ["Most of these rows are single types. Add --min-size 2 to see what occurs together."]
    return [
        "Most of these rows are single types or repeats of a type. To look past such chatter, try --no-repeats "
        "--min-size 2, --exclude TYPE, --include TYPE or --ends-with TYPE, or run `epimine summarize`."
    ]
