"""Escape users' text, so that it can stand inside Markdown."""

import re


def markdown_text(text: str) -> str:
    """Users' text with nothing left that Markdown would read as markup, a link or a mention."""
    plain = re.sub(r"([\\`*_\[\]<>#|~&$!])", r"\\\1", " ".join(text.split()))
    # An invisible joiner keeps addresses and @names from becoming links.
    return re.sub(r"(@|:(?=//)|www(?=\.))", "\\1\u2060", plain)
