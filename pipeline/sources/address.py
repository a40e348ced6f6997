"""Read a database's address, with the values that it takes from the environment."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote

from faircode.toolkit.basics import InputError
from pipeline.config.locations import database_kind, unknown_connection
from pipeline.support.redaction import HIDDEN, credentials_of, is_secret_name, public_name

_VARIABLE = re.compile(r"\$\{(\w+)\}")
# The bytes by which a database's file is known, with their place in it.
_FILE_MARKS = {"sqlite": (0, b"SQLite format 3\0"), "duckdb": (8, b"DUCK")}


@dataclass(frozen=True)
class Address:
    """Only `name` may be shown. A database has either a `file`, or a server in `place`."""

    kind: str
    name: str = field(compare=False)
    file: Path | None = None
    user: str = field(default="", repr=False)
    password: str = field(default="", repr=False)
    place: str = field(default="", repr=False)  # host:port/database?options

    def hiding_secrets(self, message: object) -> str:
        """A driver's message, which may quote any part of the address."""
        options = parse_qsl(self.place.partition("?")[2])
        secrets = {self.password, *(value for name, value in options if is_secret_name(name))}
        secrets |= {quote(secret, safe="") for secret in secrets}
        text = str(message)
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            text = text.replace(secret, HIDDEN)
        return text


def kind_of_file(file: Path) -> str | None:
    """The kind of database, if the file is one. Its name does not tell."""
    with file.open("rb") as stream:
        start = stream.read(16)
    for kind, (place, mark) in _FILE_MARKS.items():
        if start[place:].startswith(mark):
            return kind
    return None


def read_address(connection: str, relative_to: Path) -> Address:
    """`connection` is as the config has it. No value from the environment is ever shown."""
    address = _filled_in(connection)
    kind = database_kind(address)
    if not kind:
        raise unknown_connection()
    rest = address.partition("://")[2]
    if kind in _FILE_MARKS:
        return _file_address(kind, rest, relative_to)
    credentials = credentials_of(rest)
    user, _, password = credentials.removesuffix("@").partition(":")
    place = rest.removeprefix(credentials)
    if "@" in place.partition("?")[0]:
        raise InputError(
            "data.connection cannot be split into user, password and host. Put the password in "
            "an environment variable, and write ${NAME} in its place."
        )
    return Address(kind, public_name(connection), None, unquote(user), unquote(password), place)


def with_variables_for_secrets(connection: str) -> tuple[str, list[str]]:
    """The address with ${NAME} in the place of each secret, and those names."""
    variables = []

    def hidden(name: str, secret: str) -> str:
        if _VARIABLE.fullmatch(secret):
            return secret
        variables.append(f"DATABASE_{name.upper()}")
        return f"${{{variables[-1]}}}"

    scheme, slashes, rest = connection.partition("://")
    credentials = credentials_of(rest)
    place, mark, query = rest.removeprefix(credentials).partition("?")
    user, _, password = credentials.removesuffix("@").partition(":")
    if password:
        credentials = f"{user}:{hidden('password', password)}@"
    options = []
    for option in query.split("&"):
        name, _, value = option.partition("=")
        options.append(f"{name}={hidden(name, value)}" if is_secret_name(name) else option)
    return scheme + slashes + credentials + place + mark + "&".join(options), variables


def _filled_in(connection: str) -> str:
    """A value within the credentials or the options is escaped, so it may hold any character."""
    scheme, slashes, rest = connection.partition("://")
    credentials = credentials_of(rest)
    place, mark, options = rest.removeprefix(credentials).partition("?")

    def value_of(variable: re.Match[str]) -> str:
        if variable[1] not in os.environ:
            raise InputError(
                f"data.connection needs the environment variable {variable[1]}, which is not set."
            )
        return os.environ[variable[1]]

    def plain(text: str) -> str:
        return _VARIABLE.sub(value_of, text)

    def escaped(text: str) -> str:
        return _VARIABLE.sub(lambda variable: quote(value_of(variable), safe=""), text)

    return plain(scheme) + slashes + escaped(credentials) + plain(place) + mark + escaped(options)


def _file_address(kind: str, rest: str, relative_to: Path) -> Address:
    """As in SQLAlchemy, three slashes start a relative path, and four an absolute one."""
    written = os.path.expanduser(rest.removeprefix("/"))  # noqa: PTH111 - never raises
    file = (relative_to / written).absolute()
    if not file.is_file() and Path(rest).is_file():  # as in Ibis, where three are enough
        file = Path(rest).absolute()
    if not file.is_file():
        raise InputError(
            f"There is no database at {os.path.normpath(file)}. Write {kind}:///name for a file "
            f"beside the config, or {kind}:////folder/name for an absolute path."
        )
    found = kind_of_file(file)
    if found != kind:
        way_out = f"Write {found}:/// before it." if found else "Give it as data.path."
        raise InputError(f"{file.name} is no {kind} database. {way_out}")
    return Address(kind, file.name, file.resolve())
