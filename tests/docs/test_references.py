"""Whatever the manual names exists: pages, headings, files and commands."""

import inspect
import re

import pytest

import ai_rocm
from ai_rocm.cli.parser import COMMANDS, parse
from ai_rocm.errors import BadInput
from ai_rocm.layout import PACKAGE_DIR
from support.manual import GUIDES, PAGES, prose, text_of, typed_lines, words
from support.paths import CHECKOUT

_OUR_FOLDERS = ("src", "tests", "scripts", "benchmarks", "envs", "recipes", ".github")
_STARTS = ("ai-rocm ", "python bootstrap.py ", "sh bootstrap.sh ")


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return [target for target in re.findall(r"\]\(([^)]+)\)", prose(page)) if "://" not in target]


def leads_somewhere(file, anchor):
    return file.is_file() and (not anchor or anchor in anchors(file))


def test_every_link_leads_to_a_page_and_its_heading():
    found = [(page, *target.partition("#")) for page in PAGES for target in links(page)]
    assert len(found) > 100
    broken = [
        f"{page.name}: {file}#{anchor}"
        for page, file, _, anchor in found
        if not leads_somewhere(page.parent / file if file else page, anchor)
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    linked = {CHECKOUT / target.partition("#")[0] for target in links(PAGES[0])}
    assert [page.name for page in PAGES[1:] if page not in linked] == []


def test_every_page_that_the_source_names_exists():
    files = [file for folder in _OUR_FOLDERS for file in (CHECKOUT / folder).rglob("*") if file.is_file()]
    kinds = (".py", ".toml", ".json", ".csv", ".yml", ".yaml", ".sh")
    ours = (file for file in files if file.suffix in kinds and "data" not in file.relative_to(CHECKOUT).parts)
    pattern = re.compile(rb"(?<![\w/])(docs/[\w/-]+\.md)(?:#([\w-]+))?")
    named = {(page.decode(), at.decode()) for file in ours for page, at in pattern.findall(file.read_bytes())}
    assert named
    assert [pair for pair in named if not leads_somewhere(CHECKOUT / pair[0], pair[1])] == []


def test_every_file_of_ours_that_the_manual_names_exists():
    pattern = re.compile(rf"`((?:{'|'.join(map(re.escape, _OUR_FOLDERS))})/[a-z0-9_./-]*)`")
    named = {path for page in PAGES for path in pattern.findall(prose(page))}
    assert len(named) > 10
    assert [path for path in named if not (CHECKOUT / path).exists()] == []


def test_the_table_of_formats_has_each_stored_format_at_its_present_number():
    row = r"^\|.*\| (?:\d+ or )*(\d+) \|[^|]+\| `([\w/]+\.py)` \|$"
    listed = re.findall(row, text_of(CHECKOUT / "docs/formats.md"), re.MULTILINE)
    defined = {
        (number, module.relative_to(PACKAGE_DIR).as_posix())
        for module in PACKAGE_DIR.rglob("*.py")
        for number in re.findall(r"^FORMAT = (\d+)", text_of(module), re.MULTILINE)
    }
    assert listed and set(listed) == defined


def test_cited_threads_are_links():
    unlinked = (re.sub(r"\[[^\]]*\]\([^)]*\)", "", prose(page)) for page in PAGES)
    assert [thread for text in unlinked for thread in re.findall(r"[\w./-]+#\d+", text)] == []


def test_the_guides_are_short():
    assert 1000 < sum(len(text_of(page).split()) for page in GUIDES.glob("*.md")) < 6000


def test_each_function_of_the_api_is_shown_with_its_real_parameters():
    def names(parameters):
        return [each.partition("=")[0] for each in parameters.split(", ") if each]

    def real(name):
        signature = inspect.signature(getattr(ai_rocm, name))
        bare = [
            each.replace(annotation=each.empty, default=each.empty) for each in signature.parameters.values()
        ]
        return names(str(inspect.Signature(bare))[1:-1])

    text = text_of(CHECKOUT / "docs/python-api.md") + text_of(CHECKOUT / "docs/driving.md")
    shown = {name: names(inside) for name, inside in re.findall(r"^\| `(\w+)\((.*?)\)`", text, re.MULTILINE)}
    assert {name for name in ai_rocm.__all__ if name[0].islower()} <= shown.keys()
    assert shown == {name: real(name) for name in shown}


def fault_in(line):
    """What the real parser says against it. A sentence may leave out a command's arguments."""
    arguments = words(line.partition(" | ")[0])
    arguments = arguments[1:] if arguments[0] == "ai-rocm" else arguments[2:]
    if "--help" in arguments:
        return None if arguments[0] in (*COMMANDS, "--help", "COMMAND") else "no such command"
    try:
        parse(arguments)
    except BadInput as error:
        return None if re.search("are required|expected one argument", error.message) else error.message
    return None


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(CHECKOUT).as_posix())
def test_every_command_parses(page):
    indented = re.findall(r"^    (\S.*?)(?:  .*)?$", prose(page), re.MULTILINE)
    lines = [*typed_lines(page), *indented, *re.findall(r"`([^`\n]+)`", prose(page))]
    # Capitals and brackets stand for the reader's own words.
    whole = (
        line for line in lines if line.startswith(_STARTS) and not re.search(r" \[?[A-Z]{2,}\b(?!_)", line)
    )
    assert {line: fault for line in whole if (fault := fault_in(line))} == {}


def test_a_wrong_command_would_be_noticed():
    assert all(map(fault_in, ["ai-rocm instal", "ai-rocm app run x --fast", "python bootstrap.py --wth llm"]))
