"""Escape users' text, so that it can stand inside Markdown."""

import re

# Each pattern is one character. Those that are markup only in some places are left alone
# elsewhere, since MLflow's lists show a description as it was written.
_MARKUP = re.compile(
    r"""
      [\\`*\[\]<>\#|~$]
    | &(?=\S)                               # a character reference
    | (?<![a-z0-9])_ | _(?![a-z0-9])        # emphasis, unless it is within a word
    | :(?=\S)                               # an address, or an emoji such as :smile:
    | (?<=www)\.
    | \.(?=\.\.)                            # MLflow would make one character of three dots
    | ^[-+=]                                # a list, or the line under a heading
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")


def markdown_text(text: str) -> str:
    """Users' text with nothing left that Markdown would read as markup, a link or a mention.

    Characters are written by number, as in `&#60;`, since MLflow prints some backslashes.
    """
    plain = _MARKUP.sub(lambda found: _by_number(found[0]), " ".join(text.split()))
    plain = _LIST_NUMBER.sub(lambda found: found[1] + _by_number(found[2]), plain)
    # GitHub looks for @names and mail addresses in the finished text. An invisible joiner stops it.
    return plain.replace("@", "@\u2060")


def _by_number(character: str) -> str:
    return f"&#{ord(character)};"
