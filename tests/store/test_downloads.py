import errno
import itertools
import random
import threading
import time

import pytest

from ai_rocm.errors import AiRocmError
from ai_rocm.store import download, network, partial
from ai_rocm.store.store import Store
from ai_rocm.store.threads import Stop
from support.file_server import FileServer
from support.store_kit import noisy_wheel, served

pytestmark = pytest.mark.usefixtures("small_pieces")

BIG = noisy_wheel("big", 400_000)
REBUILT = noisy_wheel("big", 400_000, seed=1)
PATH = f"/{BIG.filename}"


def fetch(package):
    return Store().fetch([package])[package.filename].path.read_bytes()


def interrupted(server, package, share=0.9):
    server.budget = int(BIG.size * share)
    with pytest.raises(AiRocmError, match="Cannot download"):
        fetch(package)
    server.budget, server.sent = None, 0


@pytest.mark.parametrize("hashed", [True, False])
def test_a_large_file_comes_in_several_ranges_at_once_and_each_byte_once(server, hashed):
    together = threading.Barrier(8, timeout=20)
    numbers = itertools.count()
    server.before = lambda request: 1 <= next(numbers) <= 8 and together.wait() and None
    assert fetch(served(server, BIG, hashed=hashed)) == BIG.data
    assert server.peak >= 8
    assert server.sent == BIG.size


def let_it_stay_alone(monkeypatch, seconds=1000.0):
    monkeypatch.setattr(download, "_LEEWAY", seconds)
    monkeypatch.setattr(download, "_MOST_LEEWAY", seconds)


def test_a_connection_that_keeps_up_stays_alone_and_takes_the_pieces_in_order(server, monkeypatch):
    let_it_stay_alone(monkeypatch)
    assert fetch(served(server, BIG)) == BIG.data
    starts = [int(request.range.removeprefix("bytes=").partition("-")[0]) for request in server.requests]
    assert starts == list(range(0, BIG.size, partial.PIECE))
    assert server.connections == 1


def test_others_join_a_connection_that_slows_down_halfway(server, monkeypatch):
    let_it_stay_alone(monkeypatch, 0.3)
    together, numbers = threading.Barrier(4, timeout=20), itertools.count()

    def slow_down(request):
        if (number := next(numbers)) == 5:
            time.sleep(0.4)
        elif 6 <= number < 10:
            together.wait()

    server.before = slow_down
    assert fetch(served(server, BIG)) == BIG.data
    assert server.peak >= 4 and not together.broken
    assert server.sent == BIG.size


def test_bulky_wheels_come_a_few_at_a_time_and_hold_up_no_small_one(server, monkeypatch):
    monkeypatch.setattr("ai_rocm.store.urgency._BULKY", 50_000)
    monkeypatch.setattr("ai_rocm.store.store._BULKY_AT_ONCE", 1)
    bulky = [served(server, noisy_wheel(f"big{number}", 60_000 + 1000 * number)) for number in range(3)]
    small, small_is_here, seen = served(server, noisy_wheel()), threading.Event(), []

    def unpack(stored):
        if stored.package.name == small.name:
            small_is_here.set()
        else:
            assert small_is_here.wait(20)
            begun = {request.path for request in server.requests if "big" in request.path}
            seen.append((stored.package.name, len(begun)))

    Store().fetch([*bulky, small], on_ready=unpack)
    assert seen == [("big2", 1), ("big1", 2), ("big0", 3)]


def test_many_small_files_share_a_few_connections(server):
    packages = [served(server, noisy_wheel(f"p{number}")) for number in range(100)]
    ready = []
    fetched = Store().fetch(packages, on_ready=ready.append)
    assert sorted(ready) == sorted(fetched.values()) and len(ready) == 100
    assert len(server.requests) == 100
    assert server.connections <= 16


def test_the_largest_file_is_begun_first(server, monkeypatch):
    monkeypatch.setattr("ai_rocm.store.store._FILES_AT_ONCE", 1)
    Store().fetch([served(server, noisy_wheel()), served(server, BIG)])
    assert server.requests[0].path == PATH


@pytest.mark.parametrize("hashed", [True, False])
@pytest.mark.parametrize(
    "fault",
    [
        {"ranges": False},
        {"ranges": False, "lengths": False},
        {"validators": False},
        {"cut_each": 7_000},
        {"limit": 2, "rate": 4e6},
    ],
    ids=str,
)
def test_a_faulty_server_still_gives_the_file_with_no_byte_twice(running, fault, hashed):
    server = running(FileServer(**fault))
    assert fetch(served(server, BIG, hashed=hashed)) == BIG.data
    assert server.sent == BIG.size


def test_a_server_with_no_ranges_that_always_cuts_is_given_up_on(running):
    server = running(FileServer(ranges=False, cut_each=50_000))
    with pytest.raises(AiRocmError, match="Cannot download"):
        fetch(served(server, BIG))
    assert len(server.requests) == 1 + len(network.PAUSES)


def test_a_cut_is_noticed_with_no_content_length(running):
    server = running(FileServer(ranges=False, lengths=False))
    server.before = lambda request: setattr(server, "cut_each", 999 if len(server.requests) == 1 else None)
    assert fetch(served(server, BIG)) == BIG.data


def test_a_stall_is_left_and_asked_for_again(server, monkeypatch):
    monkeypatch.setattr(network, "TIMEOUT", (10, 0.3))
    server.stall = True
    server.before = lambda request: setattr(server, "cut_each", None if server.stalled.is_set() else 100)
    package = served(server, noisy_wheel())
    assert fetch(package) == noisy_wheel().data
    assert server.stalled.is_set()


@pytest.mark.parametrize("status", [408, 429, 500, 502, 503])
def test_passing_errors_are_retried(server, status):
    server.before = lambda request: (status,) if len(server.requests) in (1, 2, 7, 8, 15) else None
    assert fetch(served(server, BIG)) == BIG.data


@pytest.mark.parametrize(("header", "pause"), [("7", 7), ("99999", 120), ("soon", 0)])
def test_retry_after_is_honoured_within_reason(server, monkeypatch, header, pause):
    pauses = []
    monkeypatch.setattr(Stop, "sleep", lambda self, seconds: pauses.append(seconds))
    server.before = lambda request: None if pauses else (429, {"Retry-After": header})
    fetch(served(server, BIG))
    assert pauses == [pause]


@pytest.mark.parametrize(("status", "tries"), [(503, 4), (404, 1), (401, 1)])
def test_a_lasting_error_is_reported_with_its_status(server, status, tries):
    server.before = lambda request: (status,)
    with pytest.raises(AiRocmError, match=f"answered {status}"):
        fetch(served(server, BIG))
    assert len(server.requests) == tries


def test_redirects_are_followed_for_every_range(server, running):
    package = served(server, BIG)
    front = running(FileServer(before=lambda request: (302, {"Location": package.url})))
    assert fetch(package._replace(url=f"{front.url}/x")) == BIG.data
    assert server.sent == BIG.size and len(server.requests) == 21


def test_a_redirect_loop_ends(server):
    server.before = lambda request: (302, {"Location": request.path})
    with pytest.raises(AiRocmError, match="redirects"):
        fetch(served(server, BIG))


@pytest.mark.parametrize("hashed", [True, False])
def test_the_next_run_fetches_only_what_is_lacking(server, hashed):
    package = served(server, BIG, hashed=hashed)
    interrupted(server, package)
    assert fetch(package) == BIG.data
    assert server.sent == BIG.size - int(BIG.size * 0.9)
    assert not [path for path in Store().root.glob("partial/*") if path.suffix != ".lock"]


def test_a_small_file_resumes_too(server):
    small = noisy_wheel(size=10_000)
    server.cut_each = 4_000
    assert fetch(served(server, small)) == small.data
    assert server.sent == small.size


@pytest.mark.parametrize("validators", [True, False])
def test_a_file_that_changes_during_its_download_is_never_spliced(running, validators):
    server = running(FileServer(validators=validators))
    package = served(server, BIG, hashed=False)
    server.before = lambda request: len(server.requests) >= 5 and server.files.update({PATH: REBUILT.data})
    assert fetch(package) == REBUILT.data


@pytest.mark.parametrize("now", [REBUILT, noisy_wheel("big", 30_000)], ids=["same size", "shorter"])
@pytest.mark.parametrize("validators", [True, False])
def test_a_file_that_changes_between_runs_is_fetched_anew(running, validators, now):
    server = running(FileServer(validators=validators))
    package = served(server, BIG, hashed=False)
    interrupted(server, package)
    server.files[PATH] = now.data
    assert fetch(package) == now.data


def test_a_server_that_stops_serving_ranges_gives_the_whole_file(server):
    server.before = lambda request: setattr(server, "ranges", len(server.requests) < 6)
    assert fetch(served(server, BIG)) == BIG.data


@pytest.mark.parametrize("lie", ["offset", "etag"])
def test_ranges_that_cannot_be_trusted_are_given_up(server, lie):
    def answer(request):
        if request.range:
            start = 0 if lie == "offset" else int(request.range[6:].partition("-")[0])
            headers = {"Content-Range": f"bytes {start}-{start + 99}/{BIG.size}"}
            return 206, headers | ({"ETag": str(len(server.requests))} if lie == "etag" else {}), bytes(100)
        return None

    server.before = answer
    assert fetch(served(server, BIG)) == BIG.data


@pytest.mark.parametrize("suffix", [".part", ".json"])
@pytest.mark.parametrize("harm", ["zeroed", "cut", "deleted"])
def test_leftovers_spoiled_by_a_power_cut_cost_only_time(server, suffix, harm):
    package = served(server, BIG)
    interrupted(server, package)
    path = Store().cache.staging(package, suffix)
    content = path.read_bytes()
    path.write_bytes(bytes(len(content)) if harm == "zeroed" else content[: len(content) // 2])
    if harm == "deleted":
        path.unlink()
    assert fetch(package) == BIG.data


def test_a_full_disk_is_not_taken_for_a_network_fault_and_loses_nothing(server, monkeypatch):
    package, write = served(server, BIG), partial.Partial.write

    def until_full(self, offset, data):
        if offset >= 300_000:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(self, offset, data)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(partial.Partial, "write", until_full)
        fetch(package)
    assert Store().missing([package]) == [package]
    server.sent = 0
    assert fetch(package) == BIG.data
    assert server.sent < BIG.size / 2


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("alone", [False, True])
def test_any_mix_of_faults_gives_the_right_bytes(server, monkeypatch, seed, alone):
    if alone:
        let_it_stay_alone(monkeypatch)
    monkeypatch.setattr(network, "PAUSES", (0,) * 30)
    chance = random.Random(seed)

    def misbehave(request):
        server.cut_each = chance.choice([None, None, 0, 1, chance.randrange(20_000)])
        return chance.choice([None] * 5 + [(500,), (429,)])

    server.before = misbehave
    assert fetch(served(server, BIG, hashed=seed % 2 == 0)) == BIG.data
    assert server.sent == BIG.size


@pytest.mark.parametrize(
    "answer",
    [
        (302, {"Location": "http://[bad"}, b""),
        (302, {"Location": "http://127.0.0.1:99999999/"}, b""),
        (302, {"Location": "ftp://127.0.0.1:9/"}, b""),
        (206, {"Content-Range": f"bytes 0-0/{10**400}"}, b"x"),
        (206, {"Content-Range": f"bytes 0-0/{10**15}"}, b"x"),
        (503, {"Retry-After": "Thu, 01 Jan 99999999999 00:00:00 GMT"}, b""),
    ],
    ids=lambda answer: str(answer)[:60],
)
def test_an_absurd_answer_is_a_plain_failure(server, answer):
    server.before = lambda request: answer
    with pytest.raises(AiRocmError, match="Cannot download"):
        fetch(served(server, BIG))
