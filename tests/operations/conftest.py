import pytest

from ai_rocm.locks.model import write_lock
from ai_rocm.machine.model import Machine
from ai_rocm.operations.apply import apply
from ai_rocm.operations.given_lock import selection_for_lock
from ai_rocm.operations.place import Whereabouts
from ai_rocm.operations.plan import plan
from ai_rocm.operations.request import Options, Request
from support.small_locks import Shelf


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("shared-home")


@pytest.fixture
def shelf(tmp_path, home, monkeypatch, tool):
    # One cache for all, so that Python is unpacked once.
    monkeypatch.setenv("AI_ROCM_HOME", str(home))
    monkeypatch.setenv("MAMBA_EXE", tool("micromamba"))
    return Shelf(tmp_path / "shelf")


@pytest.fixture
def prefix(tmp_path):
    return tmp_path / "my env (é)"


@pytest.fixture
def plan_for(shelf, prefix):
    def plan_for(*packages, into=prefix, offline=True):
        lock = shelf.lock(*packages)
        request = Request(lock, selection_for_lock(lock, Machine(lock.platform), ""), Whereabouts(into))
        return plan(request, Options(offline=offline, find_links=tuple(shelf.folders), verify=False))

    return plan_for


@pytest.fixture
def sync_to(plan_for):
    def sync_to(*packages, **options):
        planned = plan_for(*packages, **options)
        apply(planned)
        return planned.changes

    return sync_to


@pytest.fixture
def install(shelf, prefix, cli, tmp_path):
    """By the command line."""

    def install(*packages, options=("--no-verify",)):
        write_lock(tmp_path / "lock.json", shelf.lock(*packages))
        return cli("install", "-p", prefix, "--lock", tmp_path / "lock.json", *shelf.options, *options)

    return install
