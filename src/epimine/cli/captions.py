"""The sentences round a readable table: what was read, and how support was counted."""

from collections.abc import Sequence

from epimine.episodes import Episode, Shape

_SUPPORT = {
    "windows": "Support counts the windows of {window}, one starting at each tick, that hold the episode.",
    "minimal": "Support counts the occurrences {within} that contain no other.",
    "disjoint": "Support counts the occurrences {within} that do not overlap.",
    "head": "Support counts the instants at which an occurrence {within} begins.",
    "groups": "Support counts the groups with an occurrence {within}.",
}


def what_was_read(description: str) -> str:
    return f"Read {description}."


def how_counted(measure: str, window: str) -> str:
    within = "of any length" if window.strip().lower() == "inf" else f"shorter than {window}"
    return _SUPPORT[measure].format(window=window, within=within)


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
