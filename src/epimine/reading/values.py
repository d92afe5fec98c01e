"""What counts as a value in a message. Every rule is general, and looks at one message alone.

Masking has two passes. The first runs on every message, so it is one expression without groups, which an automaton
matches. The second runs only on the distinct results, and so can afford rules that look at the words round a mask.
No rule matches a line break, which stands for the text that `--no-mask` keeps.
"""

import re

import numpy as np
import polars as pl

from epimine.runtime.strings import from_buffers, to_buffers

MASK = "<*>"

_MASK = re.escape(MASK)
_EDGE = r"(?-u:\b)"
_HEX = "[0-9a-fA-F]"
_TO_END = r"""[^\s"'<>()\[\]{},;]*[^\s"'<>()\[\]{},;.:]"""
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"

# Rules saved by epimine 0.1 name types by `_ADDRESSES`, `_PLAIN_VALUES` and `_merged`, so those may never change.
_ADDRESSES = (
    rf"{_EDGE}[a-z]+://{_TO_END}",  # URL
    rf"{_EDGE}[A-Za-z0-9_.+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+",  # mail address
)
_PLAIN_VALUES = (
    rf"{_EDGE}(?:[a-z0-9-]+\.)+(?:[a-z0-9-]+\.(?:net|io|de|uk|fr|cn|jp)|com|org|edu|gov|local|internal){_EDGE}",
    rf"(?-u:\B)(?:~|\.\.?)?/{_TO_END}",  # path; the slash of "I/O" follows a letter
    rf"(?:{_EDGE}[A-Za-z]:|\\)\\{_TO_END}",  # Windows path
    rf"{_EDGE}(?:[A-Za-z0-9_.-]+/)+[A-Za-z0-9_-]+\.[a-z][a-z0-9]{{0,6}}{_EDGE}",  # relative path of a file
    rf"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}",  # UUID
    rf"{_EDGE}{_HEX}{{1,4}}(?:(?:::?{_HEX}{{1,4}}){{2,}}|(?:-{_HEX}{{2}}){{5}}){_EDGE}",  # IPv6 or MAC address
    rf"{_EDGE}(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? +(?:[0-9]+ )?)?{_MONTH} +[0-9]+",  # date in words
    rf"0[xX]{_HEX}+|{_HEX}{{12,}}|{_EDGE}{_HEX}{{8,}}{_EDGE}",
    rf"{_EDGE}[0-9]+(?:[.:][0-9]+)+(?:[eE][-+]?[0-9]+)?",  # decimal, IPv4 address, time of day
    rf"{_EDGE}{_HEX}*[0-9]{_HEX}*{_EDGE}",
    rf"{_EDGE}[A-Za-z]*[0-9]+[A-Za-z]+[0-9][A-Za-z0-9]*",  # an id: letters and digits take turns
    r"[0-9]+",
)
_NO_VOWEL = "[bcdfghjklmnpqrstvwxz0-9]"  # generated names leave vowels out, so that they spell no words
_HOST_PART = r"[A-Za-z0-9][A-Za-z0-9-]*\."
_GENERIC_DOMAIN = "com|org|edu|gov|mil|biz|arpa|lan|localdomain"
# Less the codes that also end settings' and files' names, such as in, no, id, ms, py and sh.
_COUNTRY = (
    "ae|ar|au|bd|bg|br|ca|ch|cl|cn|co|cz|de|dk|ee|eg|es|eu|fi|fr|gr|hk|hr|hu|ie|il|ir|jp|ke|kr|kz|lt|lu"
    "|lv|mx|my|ng|nl|nz|pe|ph|pk|pl|pt|ro|ru|sa|se|sg|si|sk|th|tr|tv|tw|ua|uk|ve|vn|za"
)
_NEWER_VALUES = (
    rf"{_EDGE}(?:[a-z0-9-]+\.){{2,}}[a-z]{{2,}}:[0-9]{{2,5}}{_EDGE}",  # any host with its port
    rf"{_EDGE}(?:{_HOST_PART})+(?:{_HOST_PART}(?:net|io)|{_GENERIC_DOMAIN})(?:\.[a-z]{{2}})?{_EDGE}",
    rf"{_EDGE}{_NO_VOWEL}{{8,10}}-{_NO_VOWEL}{{5}}{_EDGE}",  # a hash and a random suffix, as of a replica
    r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9][0-9:.]*[0-9]Z?",  # ISO date and time
)


def value_pattern(version: str | None) -> str:
    """The expression of the first pass. At one place, the first of its alternatives that fits wins."""
    newer = () if version == "0.1" else _NEWER_VALUES
    return "|".join((*_ADDRESSES, *newer, *_PLAIN_VALUES))


def with_zeros(texts: pl.Series) -> pl.Series:
    """Texts with 0 for every digit, of which far fewer are distinct.

    The first pass masks all digits, and tells one from another only in `0x`. So a digit before an x stays.
    """
    offsets, text = to_buffers(texts.fill_null(""))
    values = text - np.uint8(ord("0"))
    is_digit = values < 10
    is_digit[:-1] &= (text[1:] | 0x20) != ord("x")
    values *= is_digit
    return from_buffers(offsets, text - values)


def refined(texts: pl.Series, version: str | None) -> pl.Series:
    """The second pass."""
    texts = _merged(texts.str.replace_all(r"[^\S\n]+", " "))
    if version != "0.1":
        texts = _merged(_with_rules(_without_names(texts), _VALUES_BY_CONTEXT))
        texts = _without_repeats(_merged(_with_rules(texts, _COMPOUND_VALUES)))
    return texts.str.strip_chars(" ")


def _merged(texts: pl.Series) -> pl.Series:
    """A sign is part of its value, and values with only punctuation between them are one."""
    unsigned = texts.str.replace_all(rf"(^|[^A-Za-z0-9>])[-+]{_MASK}", "${1}" + MASK)
    return unsigned.str.replace_all(rf"{_MASK}(?:[ ,.:/_+-]*{_MASK})+", MASK)


# Each rule is an expression with two groups. They keep the text before and after the value, and either may be empty.
_BEFORE_WORD = r"(^|[^A-Za-z0-9_.*>-])"
_AFTER_WORD = r"($|[^A-Za-z0-9_.<-]|\.(?: |$))"
_LABEL = rf"(?:[A-Za-z0-9_-]|{_MASK})+"
_SIZE = "(?:(?i:[kmgtp]i?b(?:it|yte)?s?|bytes?|[kmg]?bps)|B)(?:/s(?:ec)?)?"
_DURATION = "(?:[nuµm]?s|(?:nano|micro|milli|[num])?sec(?:ond)?s?|millis|min(?:ute)?s?|(?:hour|hr|day)s?)"
_DAY_OR_MONTH = (
    "(?:(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|Mon|Tue|Wed|Thu|Fri|Sat|Sun"
    "|January|February|March|April|June|July|August|September|October|November|December)"
)
_VALUES_BY_CONTEXT = (
    rf"{_BEFORE_WORD}(?:{_LABEL}\.){{2,}}(?:{_COUNTRY}|(?:co|ac|or|ne)\.[a-z]{{2}}){_AFTER_WORD}",  # host name
    rf"(){_MASK}(?:\.{_LABEL}){{2,}}\.[a-z]{{2}}{_AFTER_WORD}",  # one that begins with its address
    rf"{_BEFORE_WORD}{_LABEL}\.(?:{_COUNTRY}|net|io){_AFTER_WORD}",
    rf"{_BEFORE_WORD}(?:(?:[A-Za-z0-9_.-]|{_MASK})+/){{3,}}{_LABEL}()",  # relative path of a folder
    rf"(){_MASK}(?: ?(?:{_SIZE}|{_DURATION})|[KMGT]i?|[kmhd]){_AFTER_WORD}",  # a number with its unit
    rf"(){_MASK}(?:[dhms]{_MASK})+()",  # what is left of 1h30m
    rf"( )[<>~]{_MASK}()",  # a bound or an estimate
    rf"(){_MASK}(?:st|nd|rd|th)?[ /-](?:{_MONTH}|{_DAY_OR_MONTH}){_EDGE}()",
    rf"(){_EDGE}(?:{_DAY_OR_MONTH},? )+{_MASK}(?:st|nd|rd|th)?()",
    rf"(){_MASK} ?(?:[AP]M|[ap]m|UTC|GMT|[ECMP][SD]T|[CEW]ES?T){_AFTER_WORD}",
)
_NAME_PART = "[A-Za-z_.~-]"
_COMPOUND_VALUES = (
    # A name with three numbers in it is generated. Words after the last stay, since they may be a state.
    rf"()(?:{_NAME_PART}*{_MASK}){{3,}}()",
    rf"(){_MASK} (?:\((?:{_MASK})?\)|\[{_MASK}\])()",  # a value, and the same in other terms
    r"([ =:]\[)(\])",  # an empty list
)

_NAME = rf"""(?:[^\s"'`<>()\[\]{{}},;:=]|{_MASK}|<[^\s<>]+>)+"""
_OPENING = r"""["'`]"""
_NAMES = (
    rf"((?i:user_?(?:name|id)?|logname|host_?(?:name)?) ?={_OPENING}?){_NAME}()",
    rf"((?i:user_?(?:name)?):? {_OPENING}|(?i:user_?name):? ){_NAME}()",
    rf"({_EDGE}(?i:(?:for|by|as|from|to|of|invalid|illegal|unknown) user) ){_NAME}()",
    rf"({_EDGE}(?i:user) ){_NAME}( (?:logged|logs|signed|authenticated|connected|disconnected|from|has|was){_EDGE})",
    rf"({_EDGE}(?i:password|publickey|login|logon|authentication) for ){_NAME}($| from{_EDGE})",
)
# Where a name might stand, these are words of the sentence: "invalid user token", "user removed from group".
_NOT_A_NAME = (
    "(?:account|action|activity|agent|already|authentication|command|config(?:uration)?|credentials?|data|group"
    "|id|input|interface|interrupt|is|has|was|not|key|log(?:in|on|out|off)|mode|name|password|process|profile|request"
    "|role|session|settings?|space|token|type|unknown|and|or|at|by|for|from|in|on|to|with|[a-z]{3,}(?:ed|ing|lly))"
)


def _with_rules(texts: pl.Series, rules: tuple[str, ...]) -> pl.Series:
    for rule in rules:
        texts = texts.str.replace_all(rule, "${1}" + MASK + "${2}")
        if rule.endswith(_AFTER_WORD):  # a match uses up the character that the next one needs before it
            texts = texts.str.replace_all(rule, "${1}" + MASK + "${2}")
    return texts


def _without_names(texts: pl.Series) -> pl.Series:
    """Users' and hosts' names. The expressions cannot look ahead, so a tab hides the words that are no names."""
    hidden = texts.str.replace_all(rf"(?i)(user(?:name)?|for) ({_NOT_A_NAME}(?:$|[ :,.;]))", "${1}\t${2}")
    return _with_rules(hidden, _NAMES).str.replace_all("\t", " ", literal=True)


_ITEM = r"[^\s,;|=\[\](){}]"
_TWO_ITEMS = rf"{_MASK}{_ITEM}*[ ,;|]+{_ITEM}*{_MASK}"
_REPEATS = re.compile(rf"(?<!{_ITEM})(?={_ITEM}*{_MASK})({_ITEM}++)(?:[ ,;|]+\1(?!{_ITEM}))+")


def _without_repeats(texts: pl.Series) -> pl.Series:
    """A list of equal items as one item. Only Python's expressions can say "the same again"."""
    places = texts.str.contains(_TWO_ITEMS).arg_true()
    return texts.scatter(places, pl.Series([_REPEATS.sub(r"\1", text) for text in texts[places]], dtype=pl.String))
