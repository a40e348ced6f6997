"""Post to a model's endpoint, so that rows and the token go to that address and nowhere else.

No message quotes a reply, since servers repeat the request in their errors.
"""

import logging
import os
import re
from http import HTTPStatus
from ipaddress import ip_address
from time import sleep
from urllib.parse import urlsplit

import requests

from faircode.toolkit.basics import InputError
from pipeline.portable.inputs import ModelError
from pipeline.support.redaction import public_name, safe_message

log = logging.getLogger(__name__)

TOKEN_VARIABLE = "FAIRCODE_ENDPOINT_TOKEN"
# In seconds: the wait before each retry, and the longest wait that a server may ask for.
_WAITS = (0.5, 2, 5)
_LONGEST_WAIT = 60
_SECONDS_TO_CONNECT = 10
_SECONDS_TO_ANSWER = 60
_TIMEOUT_VARIABLE = "MLFLOW_DEPLOYMENT_PREDICT_TIMEOUT"  # MLflow's own name for the same limit
_WORTH_A_RETRY = (408, 429, 500, 502, 503, 504)
# The one part of MLflow's errors that holds no cell, but only names from the signature.
_MISSING_INPUTS = re.compile(r"Model is missing inputs (\[[^\]\\\x00-\x1f]{1,300}\])")


class Refused(ModelError):
    """The server answered with another status than 200."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Endpoint:
    def __init__(self, address: str) -> None:
        self.url = _checked_url(address)
        self.name = public_name(self.url)
        self.seconds_to_answer = _seconds_to_answer()
        self.session = _session(self.url)

    def close(self) -> None:
        self.session.close()

    def post(self, body: bytes) -> bytes:
        """The reply. Scoring changes nothing on the server, so a request may be repeated."""
        waits = list(_WAITS)
        while True:
            asked_wait = 0
            try:
                response = self._post_once(body)
            except requests.exceptions.SSLError:
                raise ModelError(
                    "no trusted https connection could be made. If its certificate is your "
                    "organisation's own, name the file of that authority in REQUESTS_CA_BUNDLE."
                ) from None
            except requests.ReadTimeout:
                failure = ModelError(
                    f"it did not answer within {self.seconds_to_answer:g} seconds. To wait longer, "
                    f"set the environment variable {_TIMEOUT_VARIABLE}."
                )
            except requests.RequestException:
                failure = ModelError(
                    "the connection failed or broke off. Check model.endpoint, and that the "
                    "server runs."
                )
            else:
                if response.status_code == HTTPStatus.OK:
                    return response.content
                failure = Refused(response.status_code, _refusal(response))
                if response.status_code not in _WORTH_A_RETRY:
                    raise failure
                asked_wait = _asked_wait(response)
            if not waits:
                failure.args = (f"after {len(_WAITS) + 1} tries, {failure}",)
                raise failure
            log.info("The endpoint failed; trying again")
            sleep(max(waits.pop(0), asked_wait))

    def _post_once(self, body: bytes) -> requests.Response:
        timeout = (_SECONDS_TO_CONNECT, self.seconds_to_answer)
        return self.session.post(self.url, data=body, timeout=timeout, allow_redirects=False)


def _checked_url(address: str) -> str:
    """A server's address without a path stands for its /invocations."""
    try:
        parts = urlsplit(address.strip())
        is_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_address = False
    # HTTP libraries disagree on where the host ends if there is a backslash.
    if not is_address or "\\" in address:
        raise InputError("model.endpoint must be an address such as https://host/invocations.")
    if "@" in parts.netloc:
        raise InputError(
            "model.endpoint holds a user name or password. Leave that out, and put a token in "
            f"the environment variable {TOKEN_VARIABLE}."
        )
    if parts.path in ("", "/"):
        parts = parts._replace(path="/invocations")
    return parts.geturl()


def _session(url: str) -> requests.Session:
    session = requests.Session()
    # Otherwise a proxy could read the rows, and ~/.netrc could add a password.
    session.trust_env = False
    session.headers["Content-Type"] = "application/json"
    session.verify = os.getenv("REQUESTS_CA_BUNDLE") or os.getenv("SSL_CERT_FILE") or True
    token = _token()
    if token:
        session.headers["Authorization"] = f"Bearer {token}"
    if _is_on_this_machine(url):
        return session
    if url.startswith("https:"):  # a proxy passes this on unread
        session.proxies = requests.utils.get_environ_proxies(url)
    elif token:
        raise InputError(
            f"model.endpoint uses http, so anyone on the network could read {TOKEN_VARIABLE}. "
            "Use https, or unset the variable if the endpoint needs no token."
        )
    else:
        log.warning("model.endpoint uses http, so the rows cross the network unencrypted.")
    return session


def _token() -> str:
    token = os.getenv(TOKEN_VARIABLE, "").strip()
    if not re.fullmatch("[!-~]*", token):
        raise InputError(
            f"{TOKEN_VARIABLE} holds a space, a line break or a letter outside ASCII. Set it to "
            "the token alone, without the word Bearer."
        )
    return token


def _is_on_this_machine(url: str) -> bool:
    host = str(urlsplit(url).hostname)
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _asked_wait(response: requests.Response) -> int:
    seconds = response.headers.get("Retry-After", "")
    return min(int(seconds), _LONGEST_WAIT) if re.fullmatch("[0-9]{1,9}", seconds) else 0


def _seconds_to_answer() -> float:
    given = os.getenv(_TIMEOUT_VARIABLE) or str(_SECONDS_TO_ANSWER)
    if not re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", given) or not float(given):
        raise InputError(f"{_TIMEOUT_VARIABLE} must be a number of seconds above 0.")
    return float(given)


def _refusal(response: requests.Response) -> str:
    status = response.status_code
    missing = _MISSING_INPUTS.search(response.text)
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        advice = f"Put a valid token in the environment variable {TOKEN_VARIABLE}."
    elif response.is_redirect:
        advice = "Rows never follow a redirect, so give the final address in model.endpoint."
    elif status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):
        advice = "Check model.endpoint, which usually ends in /invocations."
    elif missing:
        advice = f"It lacks the inputs {safe_message(missing[1])}. Add them to model.inputs."
    else:
        advice = "Its reply is not shown, since it may quote rows. The server's log has the reason."
    return f"it answered with HTTP status {status}. {advice}"
