"""One story of activations, told in any shell, and what must hold at each of its moments."""

import json
import re

from ai_rocm.layout import state_dir
from support.hooked import add_hooks, rocm_prefix, save

AWKWARD = """a "b" 'c' $HOME %PATH% & d !TEMP! ^ (e) `f` \\ ; é 日本 | > " & echo oops"""
INHERITED = {
    "HIP_PATH": AWKWARD,
    "HIP_PATH_64": ";starts with a semicolon",
    "MIOPEN_DEBUG_CONV_DIRECT": "0",
    "MIOPEN_LOG_LEVEL": "3",
    "UV_CONSTRAINT": "mine!é&.txt",
}
EMPTY = {"MIOPEN_ENABLE_LOGGING": "", "MIOPEN_SEARCH_CUTOFF": ""}
STORY = (
    ("look", "before"),
    ("activate", "first"),
    ("look", "active"),
    ("hook", "first"),
    ("look", "twice"),
    ("stack", "second"),
    ("look", "stacked"),
    ("deactivate", None),
    ("look", "unstacked"),
    ("stack", "foreign"),
    ("stack", "second"),
    ("deactivate", None),
    ("look", "under-foreign"),
    ("deactivate", None),
    ("change-settings", None),
    ("activate", "first"),
    ("look", "reactivated"),
    ("activate", "second"),
    ("look", "switched"),
    ("deactivate", None),
    ("deactivate", None),
    ("look", "after"),
)
# The shell runs this with the name of a step.
HELPER = """\
import json, os, sys
folder = os.path.dirname(__file__)
if sys.argv[1] == "change-settings":
    path = os.path.join(os.environ["first"], "etc", "ai-rocm", "settings.json")
    with open(path, "w") as file:
        json.dump({"profile": "inference"}, file)
else:
    with open(os.path.join(folder, sys.argv[1] + ".json"), "w") as file:
        json.dump({**os.environ, "working folder": os.getcwd()}, file)
"""
_NOT_OURS = re.compile(
    r"_*(CONDA|MAMBA|CE_).*|PATH|PS1|PROMPT|SHLVL|_|=.*|FISH_.*|.*SSL_CERT.*", re.IGNORECASE
)


def prepare(folder, platform):
    """The three prefixes by name. The two of ours still need a Python."""
    first = add_hooks(rocm_prefix(folder / "my env (x86) é日", platform=platform, device_mask="1"))
    second = add_hooks(rocm_prefix(folder / "second", "gfx1010", platform=platform))
    (state_dir(first) / "constraints.txt").touch()
    save(first, PYTORCH_HIP_ALLOC_CONF=AWKWARD, PYTORCH_TUNABLEOP_FILENAME="{PREFIX}/tuned.csv")
    (folder / "foreign" / "conda-meta").mkdir(parents=True)
    (folder / "foreign" / "conda-meta" / "history").touch()
    (folder / "helper.py").write_text(HELPER)
    return {"first": first, "second": second, "foreign": folder / "foreign"}


def script(phrases):
    """`phrases` has each action in one shell's words, with {} for its argument."""
    actions = (
        (("look", action) if action == "change-settings" else (action, name)) for action, name in STORY
    )
    return "\n".join(phrases[action].replace("{}", name or "") for action, name in actions)


def check(folder, first, second, inherited):
    """`first` and `second` are the prefixes as the shell spells them."""

    def seen(moment):
        variables = json.loads((folder / f"{moment}.json").read_text())
        return {name: value for name, value in variables.items() if not _NOT_OURS.fullmatch(name)}

    before, active, stacked, reactivated = map(seen, ("before", "active", "stacked", "reactivated"))
    assert inherited.items() <= before.items()
    assert active["AI_ROCM_ACTIVE"] == first
    assert not {"HIP_PATH", "HIP_PATH_64", "MIOPEN_DEBUG_CONV_DIRECT", "MIOPEN_ENABLE_LOGGING"} & set(active)
    assert active["MIOPEN_LOG_LEVEL"] == "3"
    assert active["MIOPEN_SEARCH_CUTOFF"] == active["HIP_VISIBLE_DEVICES"] == "1"
    assert active["PYTORCH_HIP_ALLOC_CONF"] == AWKWARD
    assert active["PYTORCH_TUNABLEOP_FILENAME"] in (f"{first}/tuned.csv", f"{first}\\tuned.csv")
    assert re.fullmatch(r"mine!é&\.txt file:///\S+/constraints\.txt", active["UV_CONSTRAINT"])
    assert seen("twice") == seen("unstacked") == seen("under-foreign") == active

    assert stacked["AI_ROCM_ACTIVE"] == second
    assert stacked["AMDGCN_USE_BUFFER_OPS"] == "0"
    assert stacked["UV_CONSTRAINT"] == inherited["UV_CONSTRAINT"]
    assert stacked["MIOPEN_USER_DB_PATH"] != active["MIOPEN_USER_DB_PATH"]
    assert not {"HIP_PATH", "HIP_VISIBLE_DEVICES", "MIOPEN_SEARCH_CUTOFF"} & set(stacked)

    assert reactivated["MIOPEN_FIND_MODE"] == "2"
    assert not {"MIOPEN_SEARCH_CUTOFF", "PYTORCH_HIP_ALLOC_CONF"} & set(reactivated)
    assert "MIOPEN_FIND_MODE" not in seen("switched")
    assert seen("after") == before
