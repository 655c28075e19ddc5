"""Reading small files from the Hugging Face hub or its local cache, with huggingface_hub's variables."""

from __future__ import annotations

import base64
import http.client
import os
import re
import ssl
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from ai_rocm.errors import AiRocmError, BadInput
from ai_rocm.files import MIB, decode_text, parse_json, read_json, read_text
from ai_rocm.version import __version__

_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_TIMEOUT = 30
CONFIG_LIMIT = 16 * MIB  # A quantized model's config can list every layer.
_OR_LOCAL = "or give the path of the model's folder or config.json."


def is_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text)) and ".." not in text and not text.lower().endswith(".json")


def _setting(*names: str) -> str:
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")


def _is_on(*names: str) -> bool:
    return _setting(*names).lower() in ("1", "on", "yes", "true")


def _folder(default: Path, *names: str) -> Path:
    return Path(os.path.expanduser(os.path.expandvars(_setting(*names)))) if _setting(*names) else default


def _home() -> Path:
    return _folder(_folder(Path.home() / ".cache", "XDG_CACHE_HOME") / "huggingface", "HF_HOME")


def cached_folder(name: str) -> Path | None:
    """Where transformers has saved the model's main branch."""
    cache = _folder(_home() / "hub", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE")
    model = cache / f"models--{name.replace('/', '--')}"
    if not (model / "refs" / "main").is_file():
        return None
    return model / "snapshots" / read_text(model / "refs" / "main", "hub cache entry").strip()


def _token() -> str:
    if _is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"):
        return ""
    token = _setting("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN")
    saved = _folder(_home() / "token", "HF_TOKEN_PATH")
    if not token and saved.is_file():
        token = read_text(saved, "Hugging Face token").strip()
    # http.client would quote a bad header, token and all, in its error.
    if not re.fullmatch(r"[!-~]*", token):
        raise BadInput(
            "The Hugging Face token holds spaces or other characters that no token has",
            hint="Set HF_TOKEN anew, or run `hf auth login`.",
        )
    return token


def _endpoint() -> tuple[str, str]:
    """The hub's address without credentials, and the Authorization header for it."""
    try:
        parts = urlsplit(_setting("HF_ENDPOINT") or "https://huggingface.co")
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise BadInput("HF_ENDPOINT is not a web address", hint="Start it with https://, or unset it.")
    login, _, host = parts.netloc.rpartition("@")
    address = f"{parts.scheme}://{host}{parts.path.rstrip('/')}"
    if login:
        return address, f"Basic {base64.b64encode(unquote(login).encode()).decode()}"
    return address, f"Bearer {token}" if (token := _token()) else ""


class _Redirects(urllib.request.HTTPRedirectHandler):
    """Credentials follow a redirect only to the same scheme, host and port."""

    def redirect_request(self, req: urllib.request.Request, *rest: Any) -> urllib.request.Request | None:
        following = super().redirect_request(req, *rest)
        if following is None or following.type not in ("https", req.type):
            return None
        same = urlsplit(following.full_url)[:2] == urlsplit(req.full_url)[:2]
        if same and (credentials := req.get_header("Authorization")):
            following.add_unredirected_header("Authorization", credentials)
        return following


def _refusal(name: str, url: str, status: int) -> AiRocmError:
    evidence = [f"{url} answered {status}"]
    if status in (401, 403):
        hint = f"Check the name. For a gated model, accept its terms and set HF_TOKEN, {_OR_LOCAL}"
        return BadInput(
            f"The model {name} does not exist, or you have no access", evidence=evidence, hint=hint
        )
    if status == 404:
        message = f"{name} is neither a path here nor a hub model with a config.json"
        return BadInput(message, evidence=evidence, hint=f"Check the name, {_OR_LOCAL}")
    return AiRocmError(
        f"The hub did not give {name}", evidence=evidence, hint=f"Try again later, {_OR_LOCAL}"
    )


def _fetch(name: str, path: str) -> dict[str, Any]:
    if _is_on("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"):
        raise AiRocmError(
            f"{name} is not in the Hugging Face cache, and the hub is set to offline",
            hint=f"Unset HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE, {_OR_LOCAL}",
        )
    address, credentials = _endpoint()
    url = address + path
    request = urllib.request.Request(url, headers={"User-Agent": f"ai-rocm/{__version__}"})
    if credentials:
        request.add_unredirected_header("Authorization", credentials)
    try:
        trust = ssl.create_default_context()
        if os.path.isfile(bundle := _setting("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")):
            trust.load_verify_locations(bundle)
        opener = urllib.request.build_opener(_Redirects, urllib.request.HTTPSHandler(context=trust))
        with opener.open(request, timeout=_TIMEOUT) as response:
            raw = response.read(CONFIG_LIMIT + 1)
    except urllib.error.HTTPError as error:
        error.close()
        raise _refusal(name, url, error.code) from None
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise AiRocmError(
            f"Cannot reach the hub for {name}",
            evidence=[f"{url}: {getattr(error, 'reason', error)}"],
            hint=f"Check the network and HF_ENDPOINT, {_OR_LOCAL}",
        ) from None
    if len(raw) > CONFIG_LIMIT:
        raise AiRocmError(f"The answer of {url} is larger than {CONFIG_LIMIT // MIB} MiB")
    return parse_json(decode_text(raw), f"The answer of {url}")


def read_config(name: str) -> dict[str, Any]:
    """From the cache where it is there, which needs neither network nor token."""
    folder = cached_folder(name)
    if folder and (folder / "config.json").is_file():
        return read_json(folder / "config.json", "model config", CONFIG_LIMIT)
    return _fetch(name, f"/{name}/resolve/main/config.json")


def parameter_count(name: str) -> int | None:
    """As the hub has counted it in the model's safetensors files."""
    counts = _fetch(name, f"/api/models/{name}").get("safetensors")
    total = counts.get("total") if isinstance(counts, dict) else None
    return total if isinstance(total, int) else None
