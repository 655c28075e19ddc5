from ai_rocm.environment.receipt import Receipt, write_receipt
from ai_rocm.layout import lock_in
from ai_rocm.locks import catalog
from ai_rocm.locks.distributions import distributions
from ai_rocm.locks.model import write_lock
from ai_rocm.operations.additions import Adding, request_to_drop, with_additions_of
from ai_rocm.operations.wanted import Wanted
from ai_rocm.progress import SILENT
from ai_rocm.store.store import Store
from support.mini_apps import Index


def test_a_dropped_stand_in_is_said_to_stay_and_gives_way_at_the_next_install(tmp_path, monkeypatch):
    base = catalog.compose("linux-64", "cpu")
    index = Index(tmp_path / "simple").use(monkeypatch).stock(base)
    index.wheel("numpy", "2.0.1")
    index.wheel("other")
    added, _ = Adding(base, base, Store(), SILENT, None).lock(Wanted(("numpy==2.0.1", "other")))
    write_lock(lock_in(tmp_path), added)
    write_receipt(tmp_path, Receipt("linux-64", "cpu", complete=True))

    request = request_to_drop(tmp_path, ["numpy"])
    assert "numpy 2.0.1 stays" in request.selection.notices[0].message
    following = distributions(with_additions_of(request.lock, base, Store(), SILENT).packages)
    assert (following["numpy"], following["other"].version) == (distributions(base.packages)["numpy"], "1.0")
