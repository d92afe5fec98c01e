"""How the options look in `--help`."""

from typing import TYPE_CHECKING

from cyclopts.help import DefaultFormatter, HelpEntry, HelpPanel

if TYPE_CHECKING:
    from rich.console import Console, ConsoleOptions


class HelpFormatter(DefaultFormatter):
    """Wraps a description to the screen, not at its docstring's line ends, and gives no default for a switch."""

    def __call__(self, console: "Console", options: "ConsoleOptions", panel: HelpPanel) -> None:
        super().__call__(console, options, panel.copy(entries=[_tidied(entry) for entry in panel.entries]))


def _tidied(entry: HelpEntry) -> HelpEntry:
    text = entry.description.primary_renderable
    text.plain = text.plain.replace("\n", " ")
    return entry.copy(default=None) if entry.type is bool else entry
