"""Keeping credentials out of what we print, log and store."""

from __future__ import annotations

import re

# People paste passwords with a raw slash too. After the colon, digits and a slash are a port instead.
_USERINFO = re.compile(r"(?<=://)(?:[^/\s:\[]*:(?!\d+/)\S*|[^/\s]*)@")
_CONDA_TOKEN = re.compile(r"(https?://\S*?)/t/[\w-]+(?=/)")
_SECRET_PARAMETER = re.compile(
    r"([?&][\w.-]*(?:token|key|secret|password|credential|signature|sig|auth)[\w.-]*=)[^&\s'\"]+",
    re.IGNORECASE,
)


def mask(text: str) -> str:
    """For display: shows that there was a credential, not what it was."""
    text = _CONDA_TOKEN.sub(r"\1/t/****", _USERINFO.sub("****@", text))
    return _SECRET_PARAMETER.sub(r"\1****", text)


def strip_credentials(url: str) -> str:
    """For storage: the same address for someone who brings their own credentials."""
    return _CONDA_TOKEN.sub(r"\1", _USERINFO.sub("", url)).partition("?")[0]
