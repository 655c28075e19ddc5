"""Real uv against a folder of small wheels."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ai_rocm.errors import AiRocmError, BadInput
from ai_rocm.locks import catalog
from ai_rocm.locks.closure import problems
from ai_rocm.locks.interpreter import Interpreter
from ai_rocm.locks.model import Lock
from ai_rocm.solving.conda_libraries import with_wheels
from ai_rocm.solving.requirements import Option
from ai_rocm.solving.wheels.indexes import Indexes
from ai_rocm.solving.wheels.resolver import Question, Resolver
from ai_rocm.store.sources import Sources
from support.wheels import wheel


def resolve(base, requirements, folders=(), **limits):
    indexes = Indexes(Sources.from_user(), [Option("--find-links", str(folder)) for folder in folders])
    return (
        Resolver(indexes)
        .resolve(Interpreter(base.platform), base.packages, Question(requirements, **limits))
        .added
    )


@pytest.fixture
def base(pip_index):
    """The shipped Windows lock's conda packages and torch, with one wheel that is free to move."""
    lock = catalog.compose("win-64", "rocm", gfx=["gfx1100"])
    (torch,) = (package._replace(depends=("numpy",)) for package in lock.packages if package.name == "torch")
    pip_index("numpy", "1.0")
    pip_index("numpy", "2.0")
    start = lock._replace(packages=(*lock.managed_by("conda"), torch))
    start = with_wheels(start, resolve(start, []))
    pip_index("numpy", "3.0")
    pip_index("torch", "2.13.0", requires=["nvidia-cublas"])
    return start


def pins(packages):
    return {package.name: package.version for package in packages}


def test_it_adds_only_what_is_missing_and_keeps_amds_torch(base, pip_index):
    needs = ["torch==2.13.0", "numpy", "setuptools", "Win_Only; os_name == 'nt'", "other; os_name != 'nt'"]
    app = pip_index("app", "1.0", requires=needs)
    pip_index("app", "2.0", requires=["torch>=9"])
    native = pip_index("win-only", "1.0", tag="cp312-cp312-win_amd64")
    pip_index("win-only", "1.0")
    added = resolve(base, ["App"])
    assert [(each.filename, each.sha256, each.size, each.source, each.url) for each in added] == [
        (archive.filename, archive.sha256, archive.size, "index", None) for archive in (app, native)
    ]
    assert added[0].depends == ("numpy", "setuptools", "torch==2.13.0", "win-only")
    assert problems(with_wheels(base, added)) == []


def test_a_pin_moves_only_if_it_must_and_torch_never(base):
    assert pins(with_wheels(base, resolve(base, ["numpy<2"])).packages)["numpy"] == "1.0"
    with pytest.raises(AiRocmError, match=r"The lock fixes torch at 2.13.0\+rocm10.0.0"):
        resolve(base, ["torch==2.9.1"])


def test_cuda_packages_are_a_problem_until_excluded(base, pip_index):
    pip_index("app", "1.0", requires=["xformers", "numpy==1.0", "torch==2.0"])
    pip_index("xformers", "1.0")
    overrides = ["numpy>=2", "torch"]
    lock = with_wheels(base, resolve(base, ["app"], overrides=overrides))
    assert "xformers is for CUDA (wanted by app)" in problems(lock)
    (app,) = resolve(base, ["app"], overrides=overrides, excluded=["XFormers"])
    assert app.depends == ("numpy>=2", "torch")


def test_extras_are_followed_even_of_what_conda_brings(base, pip_index):
    version = pins(base.packages)["packaging"]
    pip_index("packaging", version, extras={"fancy": ["ribbon"]})
    pip_index("app", "1.0", requires=["packaging[fancy]", "lib[fast]"])
    pip_index("lib", "1.0", extras={"fast": ["turbo"], "slow": ["snail"]})
    pip_index("ribbon", "1.0")
    pip_index("turbo", "1.0")
    added = resolve(base, ["app"])
    assert list(pins(added)) == ["app", "lib", "ribbon", "turbo"]
    assert added[0].depends == ("lib[fast]", "packaging[fancy]", "ribbon", "turbo")


def test_wheels_of_a_local_folder_come_back_as_built(base, tmp_path):
    built = wheel("from-git", "0.1.dev3", requires=["numpy"])
    folder = built.write(tmp_path / "built wheels é").parent
    (added,) = resolve(base, ["from-git==0.1.dev3"], folders=[folder])
    assert (added.source, added.sha256, added.depends) == ("built", built.sha256, ("numpy",))


@pytest.mark.parametrize("text", ["-e .", "a b", "x @ https://example.invalid/x.whl"])
def test_what_cannot_be_locked_is_bad_input(text):
    with pytest.raises(BadInput):
        resolve(Lock("win-64", "cpu", ()), [text])


TAGS = [
    "cp312-cp312-win_amd64",
    "cp310-abi3-win_amd64",
    "py3-none-any",
    "cp313-cp313-win_amd64",
    "py3-none-win32",
]


@given(st.permutations(TAGS))
def test_the_best_wheel_does_not_depend_on_the_indexs_order(tags):
    names = [f"a-1-{tag}.whl" for tag in tags] + ["broken.whl"]
    assert Interpreter("win-64").best_wheel(names) == "a-1-cp312-cp312-win_amd64.whl"
    assert Interpreter("win-64", portable=True).best_wheel(names) == "a-1-cp310-abi3-win_amd64.whl"
    assert Interpreter("osx-arm64").best_wheel(names) == "a-1-py3-none-any.whl"


@pytest.mark.network
def test_the_real_index_gives_hashes_sizes_and_dependencies():
    base = catalog.compose("win-64", "rocm", gfx=["gfx1100"], stacks=["llm"])
    added = resolve(base, ["timm"])
    (timm,) = (package for package in added if package.name == "timm")
    assert timm.sha256 and timm.size and "torch" in timm.depends
    assert problems(with_wheels(base, added)) == []
