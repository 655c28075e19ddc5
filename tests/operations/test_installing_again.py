"""What a second install keeps, seen in dry runs against a receipt and a lock."""

import pytest

from ai_rocm.cli.command_lines import CommandLines
from ai_rocm.environment.receipt import KEEP_LOCK, NO_WISHES, Receipt, Wishes, write_receipt
from ai_rocm.environment.registry import remember
from ai_rocm.layout import home, lock_in, previous_lock_in
from ai_rocm.locks import catalog
from ai_rocm.locks.model import Addition, read_lock, write_lock
from ai_rocm.machine.model import Machine
from ai_rocm.machine.probe import current_platform
from ai_rocm.operations import choose
from ai_rocm.operations.base_lock import base_identity
from ai_rocm.operations.request import for_rollback
from ai_rocm.prefix import conda_tools

pytestmark = pytest.mark.skipif(current_platform() not in ("linux-64", "win-64"), reason="needs ROCm locks")


@pytest.fixture
def installed(monkeypatch):
    """A gfx1201 environment with two stacks, on a machine whose card is not there now."""
    monkeypatch.setattr(choose, "probe", lambda: Machine(current_platform()))
    monkeypatch.setattr(conda_tools, "_candidates", tuple)

    def make(wishes=NO_WISHES, prefix=None, listed=True, **facts):
        prefix = prefix or home() / "conda" / "envs" / "ai-rocm"
        lock = catalog.compose(current_platform(), "rocm", gfx=["gfx1201"], stacks=["devel", "llm"])
        write_lock(lock_in(prefix), lock)
        (prefix / "conda-meta").mkdir()
        (prefix / "conda-meta" / "gone-1.0-0.json").write_text("{}")
        described = (lock.platform, "rocm", True, lock.rocm, lock.gfx, lock.stacks)
        write_receipt(prefix, Receipt(*described, wishes=wishes, conda=("gone",), **facts))
        if listed:
            remember(prefix)

    return make


def planned(cli, *arguments):
    document = cli("install", "--dry-run", "--json", *arguments).ok().json
    names = {package["name"] for package in document["packages"]}
    return document["choice"]["backend"], document["choice"]["gfx"], names & {"rocm-sdk-devel", "peft"}


@pytest.mark.parametrize("listed", [True, False])
def test_earlier_overrides_hold_even_when_our_list_of_environments_is_lost(cli, installed, listed):
    installed(Wishes(gfx=("gfx1201",), stacks=("devel", "llm")), listed=listed)
    assert planned(cli) == ("rocm", "gfx1201", {"rocm-sdk-devel", "peft"})
    assert planned(cli, "--gfx", "gfx1100", "--with", "none") == ("rocm", "gfx1100", set())
    assert planned(cli, "--redetect") == ("cpu", None, set())


def test_another_backend_keeps_the_stacks_that_it_has_and_the_plan_says_what_goes(cli, installed):
    installed(Wishes(gfx=("gfx1201",), stacks=("devel", "llm")))
    assert planned(cli, "--backend", "cpu") == ("cpu", None, {"peft"})
    assert "1 package of ROCm 10.0.0 for gfx1201" in cli("--backend", "cpu", "--dry-run").stdout


def test_an_absent_card_does_not_turn_the_environment_into_a_cpu_one(cli, installed):
    installed(Wishes(stacks=("llm",)))
    assert planned(cli) == ("rocm", "gfx1201", {"peft"})
    assert "not here now" in cli("--dry-run").stderr


def test_one_override_of_a_given_lock_keeps_the_rest_of_its_choice(cli, installed):
    installed(KEEP_LOCK)
    assert planned(cli, "--with", "none") == ("rocm", "gfx1201", set())


@pytest.mark.parametrize("option", ["--with=llm", "--redetect"])
def test_an_apps_environment_is_not_stripped_by_a_new_choice(cli, installed, option):
    installed(KEEP_LOCK, home() / "painter", app="onetrainer")
    refused = cli("install", "--name", "painter", option, "--dry-run")
    assert (refused.status, f" app install painter {option}`" in refused.stderr) == (2, True)


@pytest.mark.parametrize(
    ("app", "ending"),
    [("onetrainer", " app install painter --redetect"), (None, " --name painter --redetect")],
)
def test_a_remedy_that_chooses_anew_is_the_command_for_that_kind_of_environment(installed, app, ending):
    installed(KEEP_LOCK, home() / "painter", app=app)
    commands = CommandLines()
    commands.name = "painter"
    assert commands.typed("ai-rocm install --redetect").endswith(ending)


@pytest.mark.parametrize(("undone", "stays_fixed"), [("an addition", False), ("an update", True)])
def test_only_the_rollback_of_an_update_holds_back_later_updates(installed, undone, stays_fixed):
    wishes = Wishes(stacks=("devel", "llm"))
    installed(wishes, prefix := home() / "env")
    lock = read_lock(lock_in(prefix))
    write_lock(previous_lock_in(prefix), lock)
    if undone == "an addition":
        later = lock._replace(added=(Addition("peft", "peft", ()),), added_to=base_identity(lock))
    else:
        later = catalog.compose(lock.platform, "rocm", rocm="10.2.0", gfx=lock.gfx, stacks=lock.stacks)
    write_lock(lock_in(prefix), later)
    assert for_rollback(prefix).wishes == (KEEP_LOCK if stays_fixed else wishes)


def test_an_ambiguous_or_empty_name_picks_nothing(cli, installed, tmp_path):
    for project in ("a", "b"):
        installed(prefix=tmp_path / project / "env")
    installed()
    for name, complaint in (("env", "several environments"), ("", "empty")):
        refused = cli("remove", "--name", name, "--yes")
        assert (refused.status, complaint in refused.stderr) == (2, True)


@pytest.fixture
def in_a_project_with_no_environment(tmp_path, monkeypatch):
    (tmp_path / "study").mkdir()
    (tmp_path / "study" / "pyproject.toml").write_text("[tool.ai-rocm]\n")
    monkeypatch.chdir(tmp_path / "study")


@pytest.mark.usefixtures("in_a_project_with_no_environment")
def test_remove_in_a_project_never_falls_on_the_usual_environment(cli, installed):
    installed(KEEP_LOCK, prefix := home() / "ai-rocm")
    refused = cli("remove", "--yes")
    assert (refused.status, "has no environment" in refused.stderr) == (2, True)
    assert lock_in(prefix).is_file()


@pytest.mark.usefixtures("in_a_project_with_no_environment")
def test_in_a_project_a_hint_names_even_the_usual_environment(installed):
    installed(KEEP_LOCK, home() / "ai-rocm")
    commands = CommandLines()
    commands.name = "ai-rocm"
    assert commands.typed("ai-rocm repair").endswith(" repair --name ai-rocm")
