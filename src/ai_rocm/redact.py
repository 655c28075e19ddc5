"""Keeping credentials out of what we print, log and store. All of it takes time in step with the text."""

from __future__ import annotations

import re
from collections.abc import Callable

# Not compiled here, since most runs print no address.
_HOST = (
    r"(?i)(?:(?:[\w-]{1,63}\.){1,9}(?!whl|gz|bz2|zip|conda|git)[a-z]{2,63}|localhost|(?:\d{1,3}\.){3}\d{1,3}"
    r"|\[[0-9a-f:]{2,45}\]|[\w-]{1,63}(?=:\d))(?::\d{1,5})?(?![\w@-]|\.\w|:\S)"
)
_SCHEME = r"(?i)((?:git\+)?(?:https?|s?ftp|ssh|git|file|socks[45][ah]?)://)"
_PLAINLY_A_HOST = r"(?i)localhost:|[0-9.]{7,15}:|\["
_CONDA_TOKEN = r"/t/[\w-]+(?=/)"
_SECRET_PARAMETER = (
    r"(?i)([?&](?=[\w.-]{0,60}?(?:token|key|secret|password|credential|sig|auth))[\w.-]{1,99}=)[^&\s'\"]+"
)


def _login_end(rest: str, *, in_repository: bool) -> int:
    """Where the `@` is that ends a login in `rest`, which follows a scheme; or -1.

    People paste passwords with a raw /, ?, # or @, so what follows each `@` must tell. In a repository's
    address, the last one may begin a revision.
    """
    word = re.split(r"\s", rest, maxsplit=1)[0]
    authority = re.split(r"[/?#]", word, maxsplit=1)[0]
    name, colon, after_colon = authority.partition(":")
    is_port = "@" not in authority and bool(re.fullmatch(r"\d{0,5}\W{0,5}", after_colon))
    if not colon or (is_port and re.match(_PLAINLY_A_HOST, authority)) or name.startswith("["):
        return authority.rfind("@")
    if "@" not in word and not is_port:  # A password with a space in it.
        word = rest[:200].partition("\n")[0]
    signs = [sign.end() - 1 for sign in re.finditer(r"@(?![^/@]*@)", word)]
    hosts = filter(None, (re.compile(_HOST).match(word, sign + 1) for sign in signs))
    if found := [host for host in hosts if not in_repository or word.startswith("/", host.end())]:
        return found[-1].start() - 1
    if not signs or (is_port and (in_repository or "." in name or word[: signs[0]].endswith((".git", "/")))):
        return -1
    return signs[0 if in_repository else -1]


def _with_logins(text: str, change: Callable[[str], str], token: str) -> str:
    """Each login, with its `@`, goes through `change`, and conda's token becomes `token`."""
    if "://" not in text:
        return text
    start, *pieces = re.split(_SCHEME, text)
    changed = [start]
    for scheme, rest in zip(pieces[::2], pieces[1::2], strict=True):
        end = _login_end(rest, in_repository=scheme.lower().startswith(("git", "ssh"))) + 1
        address, *beyond = re.split(r"(?=\s)", rest[end:], maxsplit=1)
        if scheme.lower().startswith("http"):
            address = re.sub(_CONDA_TOKEN, token, address, count=1)
        changed += [scheme, change(rest[:end]) if end else "", address, *beyond]
    return "".join(changed)


def mask(text: str) -> str:
    """For display: shows that there was a credential, not what it was."""
    text = _with_logins(text, lambda _: "****@", "/t/****")
    return re.sub(_SECRET_PARAMETER, r"\1****", text) if "=" in text else text


def strip_credentials(url: str) -> str:
    """For storage: the same address for someone who brings their own credentials."""
    return _with_logins(url, lambda _: "", "").partition("?")[0]


def with_quoted_login(url: str) -> str:
    """As an address must spell it. Else a library takes the user for the host, and logs the rest."""
    from urllib.parse import quote

    return _with_logins(url, lambda login: quote(login[:-1], safe="%:!$&'()*+,;=") + "@", r"\g<0>")
