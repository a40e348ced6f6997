"""Keep passwords, tokens and home folders out of messages, records and runs."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

HIDDEN = "***"
_SECRET = r"(?:password|passwd|pwd|token|secret|credentials?|(?:api|access|secret)[_-]?key)"
_SECRET_NAME = re.compile(rf"{_SECRET}$", re.IGNORECASE)
# In an address, any long value could be a key, whatever it is called.
_IN_ADDRESS = r"[?&](?:(?:\w*key|code|auth\w*)=|[\w-]+=(?=[^\s&]{16}))"
_KEY = rf"(?:{_SECRET}|\bsig|signature|sessionid)=|{_IN_ADDRESS}"
_ASSIGNED = re.compile(rf"({_KEY})[^\s&;'\"]+", re.IGNORECASE)
_URL = re.compile(r"(?!file:)(\w[\w+.:-]*://)(.*)", re.DOTALL)
_DATABASE_FILE = re.compile(r"((?:sqlite|duckdb)(?:\+\w+)?:///)(.+)", re.IGNORECASE)
# People leave / # ? and @ unescaped in a password, so a colon that starts no port starts one.
_USER = re.compile(r"[^/?#:]*:(?!\d+(?:[/?#]|$))(?:[^?]*|.*?)@|[^/?#]*@", re.DOTALL)


def credentials_of(address: str) -> str:
    """The `name:password@` with which an address begins, if it has one."""
    found = _USER.match(address)
    return found[0] if found else ""


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def public_name(location: str) -> str:
    """A location fit for a report: without credentials, parameters or folders of this machine."""
    if file := _DATABASE_FILE.fullmatch(location):
        return file[1] + public_name(file[2])
    if url := _URL.fullmatch(location):
        scheme, address = url.groups()
        address = re.split("[?#]", address.removeprefix(credentials_of(address)))[0]
        return scheme + re.sub(";[^/]*", "", address)
    path = Path(location)
    private = path.is_absolute() or ".." in path.parts or location.startswith("file:")
    return (path.name or ".") if private else location


def without_secrets(value: Any) -> Any:
    """Text, or settings at any depth, without what is written like a secret."""
    if isinstance(value, dict):
        cleaned = {}
        for key, inner in value.items():
            is_secret = isinstance(inner, str) and _SECRET_NAME.search(str(key))
            cleaned[key] = HIDDEN if is_secret else without_secrets(inner)
        return cleaned
    if isinstance(value, list):
        return [without_secrets(inner) for inner in value]
    if not isinstance(value, str):
        return value
    value = re.sub(r"(?<=://)\S+", lambda url: url[0].removeprefix(credentials_of(url[0])), value)
    return _ASSIGNED.sub(rf"\1{HIDDEN}", value)


def safe_message(message: object) -> str:
    """Also without the environment's secrets, which a library's error may quote in any form."""
    known = set()
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and name not in ("PWD", "OLDPWD"):
            known.add(value)
        elif url := _URL.fullmatch(value):
            password = credentials_of(url[2]).removesuffix("@").partition(":")[2]
            known |= {password, unquote(password)}
    text: str = without_secrets(str(message))
    for secret in sorted(known, key=len, reverse=True):
        if len(secret) >= 4:  # a shorter one would be found in ordinary words
            text = text.replace(secret, HIDDEN)
    return text
