"""Print python-reference.md, from the signatures and docstrings as they are at run time. `make references` saves it.

A tool that reads the source would miss them: `read`, `predict` and `watch` borrow their signatures, and shared
keywords are spelt out on import.
"""

import inspect
import re
from functools import cached_property
from types import NoneType, UnionType
from typing import Annotated, ForwardRef, Literal, Union, get_args, get_origin

import numpy as np
from markup import code_block, link_to, prose, table
from numpy.typing import ArrayLike

import epimine
from epimine.api import options
from epimine.sklearn import EpisodeVectorizer

INTRODUCTION = """\
# Python reference

This page is generated from the library itself, and `help()` shows the same. [Python](python.md) is the guide. The
examples assume `import epimine`.

A keyword means what the [flag of the same name](commands.md) does: `min_support=` is `--min-support`, and
`repeats=False` is `--no-repeats`. In a signature, `**reading` stands for the keywords that are spelt out under
[`read`](#read). The signatures use these names for the types that recur:"""

ALIASES = {name: getattr(options, name) for name in ("Episodes", "ColumnNames", "Moment", "Duration", "Texts", "Path")}
NUMPY_ALIASES = {"ArrayLike": ArrayLike}  # spelt out, it is long and differs between releases
# The members that users may rely on. The classes have others, for the package's own use.
MEMBERS = {
    "EventLog": "to_frame events_where",
    "Episode": "types steps is_flat_serial is_pattern",
    "Model": "to_frame save load",
    "CauseModel": "to_frame save load",
    "StreamCounter": "update update_many items support bounds to_frame merge close_groups save load",
    "Prediction": "to_frame comparison alerts incidents model",
    "Comparison": "to_frame verdict",
    "Cascades": "to_frame members tree largest",
    "Report": "save",
    "EpisodeVectorizer": "fit transform get_feature_names_out",
}
MADE_BY_USERS = ("StreamCounter", "EpisodeVectorizer")
SINGULARS = {"Parameters": "Parameter", "Attributes": "Attribute", "Returns": "Result"}
SECTION = re.compile(r"^(\w+)\n-{3,}\n", re.MULTILINE)


def alternatives(kind):
    return list(get_args(kind)) if get_origin(kind) in (Union, UnionType) else [kind]


def type_text(kind, aliases=ALIASES | NUMPY_ALIASES):
    """An annotation as it would be typed, whatever the version of Python prints for it."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        left, names = list(arguments), []
        for name, alias in sorted(aliases.items(), key=lambda item: -len(alternatives(item[1]))):
            if all(each in left for each in alternatives(alias)):
                left = [each for each in left if each not in alternatives(alias)]
                names.append(name)
        return " | ".join([*names, *sorted(map(type_text, left), key=lambda text: (text == "None", text))])
    if origin is Annotated:
        return type_text(arguments[0])
    if origin is Literal:
        return f"Literal[{', '.join(map(repr, arguments))}]"
    if arguments and origin is not np.ndarray:
        return f"{origin.__name__}[{', '.join(map(type_text, arguments))}]"
    if isinstance(kind, list):
        return f"[{', '.join(map(type_text, kind))}]"
    if isinstance(kind, ForwardRef):
        return kind.__forward_arg__
    if isinstance(kind, str):
        return kind
    return {None: "None", NoneType: "None", ...: "..."}.get(kind) or kind.__name__


def signature_text(name, function):
    signature = inspect.signature(function)
    parameters = [each for each in signature.parameters.values() if each.name != "self"]
    reading = options.ReadKeywords.__annotations__.keys()
    folds = name != "read" and reading <= signature.parameters.keys()
    texts = []
    for each in parameters:
        if each.kind is each.KEYWORD_ONLY and "*" not in texts:
            texts.append("*")
        if not (folds and each.name in reading):
            kind = "" if each.annotation is each.empty else f": {type_text(each.annotation)}"
            texts.append(each.name + kind + ("" if each.default is each.empty else f" = {each.default!r}"))
    if folds:
        texts.append("**reading")
    returns = "" if inspect.isclass(function) else f" -> {type_text(signature.return_annotation)}"
    line = f"{name}({', '.join(texts)}){returns}"
    return line if len(line) <= 90 else "\n".join([f"{name}(", *(f"    {text}," for text in texts), f"){returns}"])


def described(documented):
    """A docstring in NumPy's style, as blocks of Markdown."""
    text, *sections = SECTION.split(inspect.getdoc(documented) or "")
    blocks = [prose(paragraph) for paragraph in text.split("\n\n") if paragraph.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            blocks.append(code_block("pycon", body.strip()))
            continue
        entries = re.findall(r"^(\S.*)\n((?: +.*\n?)+)", body, re.MULTILINE)
        rows = [(", ".join(f"`{name}`" for name in names.split(", ")), prose(meaning)) for names, meaning in entries]
        blocks.append(table((SINGULARS[title], "Meaning"), rows))
    return blocks


def class_section(kind):
    name = kind.__name__
    blocks = [f"### {name}"]
    if name in MADE_BY_USERS:
        prefix = "epimine.sklearn." if kind is EpisodeVectorizer else ""
        blocks.append(code_block("py", signature_text(prefix + name, kind)))
    blocks += described(kind)
    for member in MEMBERS.get(name, "").split():
        value = getattr(kind, member)
        blocks.append(f"#### {name}.{member}")
        if not isinstance(value, property | cached_property):
            blocks.append(code_block("py", signature_text(member, value)))
        blocks += described(value)
    return blocks


def page():
    public = {name: getattr(epimine, name) for name in sorted(epimine.__all__)}
    functions = {name: value for name, value in public.items() if inspect.isfunction(value)}
    returned = [inspect.signature(function).return_annotation for function in functions.values()]
    classes = {value for value in public.values() if inspect.isclass(value)} | {EpisodeVectorizer}
    classes |= {kind for kind in returned if getattr(kind, "__name__", None) in MEMBERS}

    aliases = [(f"`{name}`", f"`{type_text(alias, {})}`") for name, alias in sorted(ALIASES.items())]
    parts = [INTRODUCTION, table(("Name", "Type"), aliases), "## Functions"]
    parts.append(", ".join(link_to(name, f"`{name}`") for name in functions))
    for name, function in functions.items():
        parts += [f"### {name}", code_block("py", signature_text(name, function)), *described(function)]
    parts.append("## Classes")
    for kind in sorted(classes, key=lambda kind: kind.__name__):
        parts += class_section(kind)
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(page())
