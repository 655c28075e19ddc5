"""What `app run` goes by: the stored records, the models folder, and the choice of the card."""

import shutil

import pytest
from ruamel.yaml import YAML

from ai_rocm.apps.installed import SETUP_FILE, read_setup
from ai_rocm.apps.launching import mask_overrides
from ai_rocm.apps.library import shipped_apps
from ai_rocm.apps.shared_models import models_arguments, models_folder
from ai_rocm.layout import APP_MOVES_FILE, state_dir
from ai_rocm.operations.apps.code import settle
from ai_rocm.progress import SILENT
from ai_rocm.settings.activation import environment_for
from support.paths import CHECKOUT


def test_the_models_folder_holds_for_every_environment_and_moves_nothing(cli, tmp_path):
    folder, prefix = tmp_path / "my #1 models é", tmp_path / "env"
    assert "is not a folder" in cli("config", "set", "models", folder).stderr
    folder.mkdir()
    cli("config", "set", "Models", folder).ok()
    assert environment_for(prefix, {})["HF_HUB_CACHE"] == str(folder / "huggingface")
    assert environment_for(prefix, {"HF_HUB_CACHE": "mine"})["HF_HUB_CACHE"] == "mine"
    assert "HF_HUB_CACHE" not in environment_for(prefix, {"HF_HOME": "mine"})

    apps, found = shipped_apps(), models_folder(prefix)
    _, file = models_arguments(apps["comfyui"], found, prefix, [])
    with open(file, encoding="utf-8") as text:
        told = YAML(typ="safe").load(text)["ai-rocm"]
    assert (told["base_path"], told["loras"]) == (str(folder), "loras\nLora")
    assert models_arguments(apps["sdnext"], found, prefix, []) == ["--models-dir", str(folder)]
    assert models_arguments(apps["sdnext"], found, prefix, ["--models-dir=other"]) == []
    assert list(folder.iterdir()) == []
    cli("config", "unset", "models").ok()
    assert models_folder(prefix) is None


@pytest.mark.parametrize(
    ("arguments", "mask", "warned"),
    [
        ("--cuda-device 0", "1", True),
        ("--cuda-device=0", "1", True),
        ("--cuda-device 1", "1,2", False),
        ("--cuda-device 0", "", False),
        ("--port 0", "1", False),
    ],
)
def test_only_a_device_outside_the_mask_is_warned_of(arguments, mask, warned):
    found = mask_overrides(shipped_apps()["comfyui"], arguments.split(), mask)
    assert found == (["--cuda-device 0"] if warned else [])


def test_stored_records_open_and_a_move_whose_checkout_is_gone_blocks_nothing(tmp_path):
    state_dir(tmp_path).mkdir(parents=True)
    for sample, name in (("app-record-1.json", SETUP_FILE), ("app-moves-1.json", APP_MOVES_FILE)):
        shutil.copy(CHECKOUT / "tests/data/formats" / sample, state_dir(tmp_path) / name)
    assert read_setup(tmp_path).launch == ("paint.py", "--listen")
    assert [notice.code for notice in settle(tmp_path, SILENT)] == ["code-not-moved"]
    assert settle(tmp_path, SILENT) == []
