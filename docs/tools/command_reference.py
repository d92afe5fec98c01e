"""Print commands.md, from the command line's own help. `make references` saves it."""

import inspect
from collections import defaultdict

from markup import code_block, link_to, prose, table

from epimine.cli.app import COMMANDS, JOBS, build_app

INTRODUCTION = """\
# Command reference

This page is generated from `epimine COMMAND --help`. Each command lists its own options, and those that several share
are given once, [at the end](#shared-options). `FILE` is one or more paths or globs, or `-` for standard input, unless
the command says otherwise. The [Python reference](python-reference.md) has the functions of the same names.

Results go to standard output, and notes and progress to standard error. The exit status is 0 on success,
2 for a mistake in the input or the options, and 130 after Ctrl-C."""
HEADINGS = ("Option", "Meaning")
OWN_GROUPS = ("Arguments", "Parameters")
READING = "Reading: "
USUAL_FILES = "Logs to read"


def row_of(argument):
    text = prose(argument.parameter.help or "")
    if choices := argument.get_choices():
        text += f" One of {', '.join(f'`{choice}`' for choice in choices)}."
    default = argument.field_info.default
    if argument.required:
        text += " Required."
    elif isinstance(default, str | int | float) and not isinstance(default, bool):
        text += f" Default: `{default}`."
    return ", ".join(f"`{name}`" for name in argument.names), text.strip()


def options_of(app, name):
    """The rows of a command's options, by their group in its help."""
    groups = defaultdict(list)
    for argument in app[name].assemble_argument_collection(
        default_parameter=app.default_parameter, parse_docstring=True
    ):
        if argument.show and not (argument.parameter.help or "").startswith(USUAL_FILES):
            groups[argument.parameter.group[0].name].append(row_of(argument))
    return groups


def also_taken(groups, shared):
    """Links to the shared options of a command. Where it takes a part of a group, they are named."""
    links = []
    for group, rows in groups.items():
        if group.startswith(READING):
            links.append(link_to(f"{READING}columns", "Reading"))
        elif group in shared:
            links.append(link_to(group, None if rows == shared[group] else ", ".join(names for names, _ in rows)))
    return list(dict.fromkeys(links))


def page():
    app = build_app()
    options = {name: options_of(app, name) for name in COMMANDS}
    shared = {}
    for groups in options.values():
        for group, rows in groups.items():
            if group not in OWN_GROUPS:
                shared[group] = max(shared.get(group, []), rows, key=len)

    jobs = [(job, ", ".join(link_to(name, f"`{name}`") for name in names)) for job, names in JOBS.items()]
    parts = [INTRODUCTION, table(("To", "Use"), jobs)]
    for name, groups in options.items():
        summary, _, rest = inspect.getdoc(app[name].default_command).partition("\nFor example:")
        parts += [
            f"## {name}",
            summary.strip(),
            code_block("text", inspect.cleandoc(rest.partition("\nParameters")[0])),
        ]
        if own := [row for group in OWN_GROUPS for row in groups.get(group, ())]:
            parts.append(table(HEADINGS, own))
        if links := also_taken(groups, shared):
            parts.append(f"Shared options: {', '.join(links)}.")
    parts.append("## Shared options")
    for group in sorted(shared, key=lambda group: group.startswith(READING)):
        parts += [f"### {group}", table(HEADINGS, shared[group])]
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(page())
