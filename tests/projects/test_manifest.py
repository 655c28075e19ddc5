import codecs
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ai_rocm import toml
from ai_rocm.errors import BadInput
from ai_rocm.operations.projects.editing import with_added
from ai_rocm.operations.wanted import Wanted
from ai_rocm.progress import SILENT
from ai_rocm.projects.editing import Draft
from ai_rocm.projects.location import find_project, has_our_table
from ai_rocm.projects.manifest import parse_manifest, read_manifest
from ai_rocm.projects.needs import inputs_of
from support.mini_apps import write
from support.mini_projects import manifest, study

HOST = "https://example.invalid"
FULL = """\
# Our study.
[project]
name = "Study"
dependencies = [
  "Timm >= 1",   # the models
  "study[plot]; os_name == 'nt'",
]
[project.optional-dependencies]
plot = ["matplotlib"]
[dependency-groups]
lint = ["ruff"]
dev = [{ include-group = "lint" }, "pytest"]

[tool.ai-rocm]
backends = ["rocm", "cpu"]
conda = ["ffmpeg"]
win-64.conda = ["git"]
[tool.ai-rocm.variables]
MIOPEN_FIND_MODE = "FAST"
"""


def test_dependencies_come_from_their_standard_places(folder):
    found = parse_manifest(FULL, folder)
    assert [(each.part, each.requirement) for each in found.dependencies] == [
        ("", "timm>=1"),
        ("", 'matplotlib; os_name == "nt"'),
        ("extra:plot", "matplotlib"),
        ("group:dev", "ruff"),
        ("group:dev", "pytest"),
        ("group:lint", "ruff"),
    ]
    assert found.coverage.conda == {"win-64": ("ffmpeg", "git"), "linux-64": ("ffmpeg",)}
    assert (found.default_parts, list(found.variables)) == (("group:dev",), ["MIOPEN_FIND_MODE"])


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + FULL.encode(),
        FULL.replace("\n", "\r\n").encode("utf-16"),
        FULL.replace("\n", "  \r").encode(),
        FULL.replace("Our study", "Notre étude").encode("cp1252"),
        FULL.replace("tool.ai-rocm", " Tool . AI_ROCM")
        .replace('"rocm"', '" ROCm "')
        .replace("backends", "Backends")
        .encode(),
    ],
)
def test_it_reads_the_same_however_it_was_saved(folder, saved, monkeypatch):
    (folder / "pyproject.toml").write_bytes(saved)
    (folder / "inner").mkdir()
    monkeypatch.chdir(folder / "inner")
    assert inputs_of(read_manifest(find_project())) == inputs_of(parse_manifest(FULL, folder))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"Timm >= 1"', '"timm >> 1"', "not a requirement"),
        ("os_name == 'nt'", "python_version ~= '3'", "neither true nor false"),
        ('"matplotlib"]', "3]", "list of texts"),
        ('"lint" }', '"dev" }', "includes itself"),
        ('"lint" }', '"lnit" }', "no group named lnit"),
        ("backends =", "backend =", "is not a key"),
        ('"cpu"]', '"hip"]', "some of rocm"),
        ('["git"]', '["git >>> ["]', "not a conda package"),
        ('"FAST"', '"QUICK"', "MIOPEN_FIND_MODE"),
        ("MIOPEN_FIND_MODE", "stacks", "move it above"),
        ('name = "Study"', 'requires-python = "<3.12"', "Python 3.12"),
        ('"Study"', '"My study"', "letters, digits and dashes"),
        ('"pytest"', '"x @ file:///home/me/x"', "this machine alone"),
        ('["ffmpeg"]', '["ffmpeg" "x"]', "TOML"),
    ],
)
def test_a_mistake_is_named_with_its_line(folder, old, new, said):
    line = FULL[: FULL.index(old)].count("\n") + 1
    with pytest.raises(BadInput) as caught:
        parse_manifest(FULL.replace(old, new), folder)
    assert said in str(caught.value)
    assert f"line {line}" in str(caught.value)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("{ workspace = true }", 'cannot honour "workspace"'),
        ('{ path = "x" }\nunlisted = { path = "y" }', "source of unlisted"),
        ('{ index = "closed" }', "explicit index"),
        ('{ index = "absent" }', "name of a [[tool.uv.index]]"),
        (r"{ path = 'C:\libs\x' }", "this machine alone"),
        ('{ git = "git@example.invalid:me/x.git" }', "git+ssh://git@host"),
        (f'{{ url = "{HOST}/x" }}', "not a wheel's or an archive's"),
        ("""{ path = "x", marker = "'a' in extras" }""", "must be a marker"),
        (f'{{ git = "{HOST}/x", url = "{HOST}/x.whl" }}', "exactly one"),
    ],
)
def test_a_uv_source_that_cannot_be_honoured_is_refused(folder, source, said):
    more = f"[tool.uv.sources]\nx = {source}\n"
    more += f'[[tool.uv.index]]\nname = "closed"\nurl = "{HOST}"\nexplicit = true'
    with pytest.raises(BadInput, match=f"line {9 + len(source.splitlines()) - 1}") as caught:
        parse_manifest(manifest("x", more=more), folder)
    assert said in str(caught.value)


@pytest.mark.parametrize(
    ("text", "is_ours"),
    [
        ('[tool."ai-rocm".variables]', True),
        ("tool.ai-rocm.rocm = '10'", True),
        ("[tool]\nai-rocm = {}", True),
        ("# [tool.ai-rocm]", False),
        ("[project.scripts]\nai-rocm = 'a:b'", False),
        ("[tool.ai-rocm-extras]", False),
    ],
)
def test_only_our_table_makes_a_project(text, is_ours):
    assert has_our_table(text) == is_ours == ("ai-rocm" in toml.loads(text).get("tool", {}))


@given(
    st.lists(st.sampled_from(["a", "B_b>=1", "c[x]; os_name == 'nt'", f"d @ git+{HOST}/d@v1"]), unique=True)
)
def test_dropping_what_was_added_gives_the_text_back(tmp_path_factory, texts):
    draft = Draft(tmp_path_factory.getbasetemp(), FULL)
    for text in texts:
        draft.add(text)
    assert toml.loads(draft.text)["project"]["dependencies"][2:] == texts
    assert all(draft.drop(text[0].lower().replace("b", "b-b")) for text in texts)
    assert draft.text == FULL


def test_init_keeps_what_is_there_and_takes_in_a_requirements_file(folder, cli):
    before = "# mine\r\n[tool.ruff]\r\nline-length   =   99 # wide\r\n"
    lines = "--extra-index-url https://me:hunter2@example.invalid/simple\n-c limits.txt\n-e .\n-e libs/part\n"
    lines += "timm==1.0; os_name == 'nt'\ngit+https://me:hunter2@example.invalid/tool.git@v1\n--pre\n"
    files = {"limits.txt": "numpy<3", "libs/part/pyproject.toml": "[project]\nname = 'the-part'"}
    write(folder, {"pyproject.toml": before, "requirements.txt": lines, **files})
    assert "init --from requirements.txt" in cli("init").ok().stdout
    assert read_manifest(folder).dependencies == ()
    assert "--pre" in cli("init", "--from", "requirements.txt").ok().stderr

    raw = (folder / "pyproject.toml").read_bytes().decode()
    assert before in raw and "hunter2" not in raw and raw.count("\n") == raw.count("\r\n")
    document = toml.loads(raw)
    assert document["project"]["dependencies"] == [
        "the-part",
        'timm==1.0 ; os_name == "nt"',
        f"tool @ git+{HOST}/tool.git@v1",
    ]
    assert document["tool"]["uv"] == {
        "sources": {"the-part": {"path": "libs/part", "editable": True}},
        "constraint-dependencies": ["numpy<3"],
        "extra-index-url": [f"{HOST}/simple"],
    }


def test_init_takes_in_an_environment_file(folder, cli):
    text = """
channels: [pytorch, conda-forge]
dependencies: [python=3.10, pytorch::pytorch=2.1, pytorch-cuda=12.1, ffmpeg=7.1=gpl_0, "sox>=14",
  hdf5=1.14, x264 1!164.3095 h166bdaf_2, libcurl, libcublas, pip: [einops]]
variables: {MY_SEED: 1.10}
"""
    write(folder, {"environment.yml": text})
    assert "pytorch-cuda=12.1" in cli("init", "--yes").ok().stderr
    found = read_manifest(folder)
    assert (found.name, [each.requirement for each in found.dependencies]) == (
        "my-study",
        ["torch", "einops"],
    )
    assert (found.coverage.conda["win-64"], found.variables) == (
        ("ffmpeg=7.1", "sox>=14", "hdf5=1.14", "x264 1!164.3095", "libcurl"),
        {"MY_SEED": "1.10"},
    )


def test_init_writes_nothing_after_a_mistake(folder, cli):
    assert cli("init", "--backend", "hip").status == 2
    assert list(folder.iterdir()) == []
    before = (study(folder) / "pyproject.toml").read_bytes()
    write(folder, {"requirements.txt": "fine\nnot fine"})
    assert "requirements.txt, line 2" in cli("init", "--from", "requirements.txt").stderr
    assert (folder / "pyproject.toml").read_bytes() == before


def test_a_path_that_was_typed_on_windows_is_followed_on_any_system(folder):
    study(folder, "part", more="[tool.uv.sources]\npart = { path = 'libs\\part' }")
    write(folder, {"libs/part/setup.py": "one"})
    before = inputs_of(read_manifest(folder))
    write(folder, {"libs/part/setup.py": "two"})
    assert inputs_of(read_manifest(folder)) != before


@pytest.mark.skipif(os.name == "nt", reason="few users there may make a link")
def test_an_added_path_starts_at_the_project_under_whatever_name_the_folder_was_entered(folder, monkeypatch):
    write(study(folder), {"libs/part-1.0-py3-none-any.whl": ""})
    (junction := folder.with_name("junction")).symlink_to(folder)
    monkeypatch.setattr(Path, "cwd", lambda: junction)  # As Windows answers.
    edited = with_added(folder, Wanted(("libs/part-1.0-py3-none-any.whl",)), "", SILENT)
    assert 'path = "libs/part-1.0-py3-none-any.whl"' in edited.draft.text
