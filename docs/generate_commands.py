"""Write commands.md from the command line's own help: `python docs/generate_commands.py > docs/commands.md`."""

import inspect

from epimine.cli.app import COMMANDS, build_app

SHARED = ("Episodes", "Large logs", "Reading", "Output")


def row_of(argument) -> str:
    names = ", ".join(f"`{name}`" for name in argument.names)
    text = " ".join((argument.parameter.help or "").split()).replace("|", "\\|").replace("<", "&lt;")
    if choices := argument.get_choices():
        text += f" One of {', '.join(f'`{choice}`' for choice in choices)}."
    default = argument.field_info.default
    if argument.required:
        text += " Required."
    elif isinstance(default, str | int | float) and not isinstance(default, bool):
        text += f" Default: `{default}`."
    return f"| {names} | {text.strip()} |"


def table_of(rows: list[str]) -> str:
    return "\n".join(["| Option | Meaning |", "|---|---|", *rows])


def page() -> str:
    app, sections, shared = build_app(), [], {}
    for name in COMMANDS:
        groups: dict[str, list[str]] = {}
        for argument in app[name].assemble_argument_collection(
            default_parameter=app.default_parameter, parse_docstring=True
        ):
            if argument.show:
                group = argument.parameter.group[0].name
                groups.setdefault(group if group in SHARED else "", []).append(row_of(argument))
        summary, _, examples = inspect.getdoc(app[name].default_command).partition("\nFor example")
        parts = [f"## {name}", summary.strip(), table_of(groups.pop(""))]
        if groups:
            parts.append("It also takes: " + ", ".join(f"[{g}](#{g.lower().replace(' ', '-')})" for g in groups) + ".")
        sections += [
            *parts,
            "```text\n" + inspect.cleandoc("\n" + examples.partition("\n")[2].partition("\nParameters")[0]) + "\n```",
        ]
        shared |= groups
    sections += [text for group in SHARED for text in (f"## {group}", table_of(shared[group]))]
    introduction = (
        "Generated from `epimine COMMAND --help`. Each command is also a Python function of the same name, whose\n"
        "keywords are the flags: `--min-support` is `min_support=`, and `--no-repeats` is `repeats=False`. In Python\n"
        "the [reading](#reading) options belong to `epimine.read`.\n\n"
        "Results go to standard output, and notes and progress to standard error. The exit status is 0 on success,\n"
        "2 for a mistake in the input or the options, and 130 after Ctrl-C."
    )
    return "\n\n".join(["# Command reference", introduction, *sections]) + "\n"


if __name__ == "__main__":
    print(page(), end="")
