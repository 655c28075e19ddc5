"""Keeping credentials out of what we print, log and store."""

from __future__ import annotations

import re

_USERINFO = re.compile(r"(?<=://)[^/\s]*@")
_CONDA_TOKEN = re.compile(r"/t/[\w-]+(?=/)")
_SECRET_PARAMETER = re.compile(
    r"([?&][\w.-]*(?:token|key|secret|password|credential|signature|sig|auth)[\w.-]*=)[^&\s'\"]+",
    re.IGNORECASE,
)


def mask(text: str) -> str:
    """For display: shows that there was a credential, not what it was."""
    text = _CONDA_TOKEN.sub("/t/****", _USERINFO.sub("****@", text))
    return _SECRET_PARAMETER.sub(r"\1****", text)


def strip_credentials(url: str) -> str:
    """For storage: the same address for someone who brings their own credentials."""
    if url.startswith("file:"):  # It has none, and may have a folder called t.
        return url
    return _CONDA_TOKEN.sub("", _USERINFO.sub("", url)).partition("?")[0]
