"""Against loopback stand-ins for the hub."""

import http.server
import json
import threading

import pytest

import ai_rocm
from support.model_configs import LLAMA_8B, LLAMA_8B_PARAMETERS

CONFIG = "/org/model/resolve/main/config.json"
TOKEN = "hf_secret"


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.credentials.append(self.headers["Authorization"])
        answer = self.server.answers.get(self.path, 404)
        self.send_response({int: answer, str: 307, dict: 200, bytes: 200}[type(answer)])
        if isinstance(answer, str):
            self.send_header("Location", answer)
        self.end_headers()
        if isinstance(answer, (dict, bytes)):
            self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

    def log_message(self, *_):
        pass


def serving():
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answers, server.credentials = {CONFIG: LLAMA_8B}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def elsewhere():
    yield from serving()


@pytest.fixture
def hub(monkeypatch):
    for server in serving():
        monkeypatch.setenv("HF_ENDPOINT", server.url + "/")
        yield server


def count():
    return ai_rocm.model_shape("org/model").parameters


def test_the_variable_comes_before_the_saved_token(hub, user_home, monkeypatch):
    assert count() == LLAMA_8B_PARAMETERS
    (user_home / ".cache" / "huggingface").mkdir(parents=True)
    (user_home / ".cache" / "huggingface" / "token").write_text("hf_saved\r\n", encoding="utf-16")
    count()
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    count()
    assert hub.credentials == [None, "Bearer hf_saved", f"Bearer {TOKEN}"]


def test_the_token_follows_a_redirect_only_within_the_hub(hub, elsewhere, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    hub.answers = {CONFIG: "/moved", "/moved": elsewhere.url + "/again"}
    elsewhere.answers["/again"] = CONFIG
    assert count() == LLAMA_8B_PARAMETERS
    assert (hub.credentials, elsewhere.credentials) == ([f"Bearer {TOKEN}"] * 2, [None, None])


def test_a_cached_model_needs_no_request_and_offline_makes_none(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "True")
    with pytest.raises(ai_rocm.AiRocmError, match="offline"):
        count()
    for name, text in (("refs/main", "abc"), ("snapshots/abc/config.json", json.dumps(LLAMA_8B))):
        path = tmp_path / "hub" / "models--org--model" / name
        path.parent.mkdir(parents=True)
        path.write_text(text)
    assert (count(), hub.credentials) == (LLAMA_8B_PARAMETERS, [])


@pytest.mark.parametrize(
    ("answer", "status", "text"),
    [
        (401, 2, "HF_TOKEN"),
        (404, 2, "neither a path"),
        (503, 1, "later"),
        (b"<html>", 2, "not valid JSON"),
        (CONFIG, 1, "307"),
    ],
)
def test_a_refusal_is_explained_without_the_token(hub, cli, monkeypatch, user_home, answer, status, text):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    hub.answers[CONFIG] = answer
    result = cli("estimate", "org/model", "--verbose")
    logs = "".join(path.read_text() for path in user_home.rglob("*.log"))
    assert (result.status, text in result.stderr, TOKEN in result.text + logs) == (status, True, False)


def test_a_mangled_token_is_not_quoted(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", f"{TOKEN}\nmore")
    with pytest.raises(ai_rocm.BadInput, match="token") as caught:
        count()
    assert TOKEN not in str(caught.value)


def test_a_mirror_gets_its_own_login_which_no_error_shows(hub, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", hub.url.replace("//", "//me:pw@"))
    with pytest.raises(ai_rocm.BadInput) as caught:
        ai_rocm.model_shape("org/other")
    assert (hub.credentials, "pw" in str(caught.value)) == (["Basic bWU6cHc="], False)


@pytest.mark.parametrize(
    ("endpoint", "text"), [("http://127.0.0.1:9", "Cannot reach"), ("127.0.0.1", "not a web address")]
)
def test_a_bad_endpoint_is_named(monkeypatch, endpoint, text):
    monkeypatch.setenv("HF_ENDPOINT", endpoint)
    with pytest.raises(ai_rocm.AiRocmError, match=text):
        count()


@pytest.mark.parametrize("path", ["./typo", "typo/config.json", "a/b/c", "C:\\models\\typo", "../typo"])
def test_a_mistyped_path_is_not_sent_to_the_hub(hub, path):
    with pytest.raises(ai_rocm.BadInput, match="Cannot read the model config"):
        ai_rocm.model_shape(path)
    assert hub.credentials == []


def test_the_size_of_an_unknown_architecture_is_the_hubs_count(hub):
    hub.answers = {CONFIG: {"model_type": "novel"}, "/api/models/org/model": {"safetensors": {"total": 21}}}
    assert ai_rocm.model_size("org/model") == 42
