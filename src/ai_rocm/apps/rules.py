"""An app's rules: a small TOML file, and what it comes to on one platform and backend."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement

from ai_rocm.environment.installed import normalize
from ai_rocm.fields import Fields
from ai_rocm.files import check_format
from ai_rocm.layout import BACKENDS, PLATFORMS
from ai_rocm.solving.needs import Substitutions
from ai_rocm.solving.requirements import split_words
from ai_rocm.toml import read_toml

FORMAT = 1
TESTED = {"untried": "not tried", "resolved": "only resolved", "run": "resolved and run"}
Command = tuple[str, ...]


class Rules(NamedTuple):
    files: tuple[str, ...] = ()
    add: tuple[str, ...] = ()  # lines, as in a requirements file
    drop: tuple[str, ...] = ()  # project names, in which * stands for any text
    replace: Mapping[str, str] = {}
    override: tuple[str, ...] = ()
    variables: Mapping[str, str] = {}
    launch: Mapping[str, Command] = {}  # the first is the default
    arguments: Command = ()
    notes: tuple[str, ...] = ()
    refuse: str = ""

    @property
    def substitutions(self) -> Substitutions:
        return Substitutions(self.drop, self.replace, self.override)

    def then(self, later: Rules) -> Rules:
        """Lists and tables add up; `files` and `refuse` give way to the later."""
        return Rules(
            files=later.files or self.files,
            add=self.add + later.add,
            drop=self.drop + later.drop,
            replace={**self.replace, **later.replace},
            override=self.override + later.override,
            variables={**self.variables, **later.variables},
            launch={**self.launch, **later.launch},
            arguments=self.arguments + later.arguments,
            notes=self.notes + later.notes,
            refuse=later.refuse or self.refuse,
        )


class Case(NamedTuple):
    """A `[[when]]` table. A condition that is left out always holds."""

    backend: tuple[str, ...]
    platform: tuple[str, ...]
    requires: tuple[str, ...]
    rules: Rules


class SharedModels(NamedTuple):
    """How an app is told of the models folder. {folder} stands for that, and {file} for the file's path."""

    arguments: Command = ()
    file: str = ""  # the text of a file that the app reads


class App(NamedTuple):
    name: str
    title: str
    recognise: tuple[str, ...] = ()
    package: str = ""  # for an app that is installed by name, not from a checkout
    profile: str = ""
    glibc: str = ""
    tested: str = "untried"
    tested_on: str = ""
    repository: str = ""  # where `app install NAME` gets the code
    extensions: str = ""  # the folder in the checkout that holds one folder for each
    disabled_in: str = ""  # a JSON file in the checkout, with the list "disabled_extensions"
    imports: tuple[str, ...] = ()  # modules that must import, beyond the libraries that every app is asked
    card_options: tuple[str, ...] = ()  # its options that overwrite the device mask
    models: SharedModels = SharedModels()
    rules: Rules = Rules()
    cases: tuple[Case, ...] = ()

    @property
    def is_known(self) -> bool:
        """Whether it has rules of its own."""
        return self != App(self.name, self.title)

    def rules_for(self, platform: str, backend: str, projects: Collection[str] = ()) -> Rules:
        """`projects` are those that the app's requirements name."""
        rules = self.rules
        for case in self.cases:
            if (
                backend in (case.backend or BACKENDS)
                and platform in (case.platform or PLATFORMS)
                and all(project in projects for project in case.requires)
            ):
                rules = rules.then(case.rules)
        return rules


def app_name(text: str) -> str:
    """A name that can also be an environment's."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-") or "app"


def _paths(table: Fields, key: str) -> tuple[str, ...]:
    return tuple(text.replace("\\", "/") for text in table.texts(key, lone=True))


def _project(table: Fields, key: str, text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9*][A-Za-z0-9*._-]*", text):
        raise table.bad(f'"{key}" takes the name of a project, with no version, not {text!r:.60}')
    return normalize(text)


def _projects(table: Fields, key: str) -> tuple[str, ...]:
    return tuple(_project(table, key, text) for text in table.texts(key, lone=True))


def _requirement(table: Fields, key: str, text: object) -> str:
    with suppress(InvalidRequirement):
        if isinstance(text, str) and not Requirement(text).url:
            return text.strip()
    raise table.bad(f'"{key}" takes a project and its versions, such as "numpy<3", not {text!r:.60}')


def _command(table: Fields, key: str) -> Command:
    if isinstance(table.get(key), list):
        table.texts(key)  # It checks them, but leaves out an empty word, which a command may need.
        return tuple(word.strip() for word in table.get(key))
    try:
        return split_words(table.text(key, ""))
    except ValueError:
        raise table.bad(f'"{key}" has a quote that is not closed') from None


def _refuse_stray(table: Fields, name: str) -> None:
    if name.lower() in (*Rules._fields, *App._fields) and not name.isupper():
        raise table.bad(f'"{name}" stands under this table: move it above the first one')


def _variables(table: Fields) -> dict[str, str]:
    found = {}
    for name, value in table.items():
        _refuse_stray(table, name)
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise table.bad(f"{name!r:.60} cannot be the name of a variable")
        if not isinstance(value, (str, int)) or "\0" in str(value):
            raise table.wrong(name, "text in quotes")
        found[name] = value.strip() if isinstance(value, str) else str(int(value))
    return found


def _launch(rules: Fields) -> dict[str, Command]:
    if isinstance(rules.get("launch"), (str, list)):
        found = {"start": _command(rules, "launch")}
    else:
        table = rules.table("launch")
        found = {name.lower(): _command(table, name) for name, _ in table.items()}
    for name, command in found.items():
        _refuse_stray(rules, name)
        if not command:
            raise rules.bad(f'the launch entry "{name}" is empty')
    return found


def _rules(table: Fields) -> Rules:
    return Rules(
        files=_paths(table, "files"),
        add=table.texts("add", lone=True),
        drop=_projects(table, "drop"),
        replace={
            _project(table, "replace", old): _requirement(table, "replace", new)
            for old, new in table.table("replace").items()
        },
        override=tuple(_requirement(table, "override", text) for text in table.texts("override", lone=True)),
        variables=_variables(table.table("variables")),
        launch=_launch(table),
        arguments=_command(table, "arguments"),
        notes=table.texts("notes", lone=True),
        refuse=table.text("refuse", ""),
    )


def _case(table: Fields) -> Case:
    table.allow(*Case._fields[:-1], *Rules._fields)
    case = Case(
        table.choices("backend", BACKENDS, lone=True),
        table.choices("platform", PLATFORMS, lone=True),
        _projects(table, "requires"),
        _rules(table),
    )
    if case.requires and case.rules.files:
        raise table.bad('"requires" looks at the requirement files, so it cannot choose them')
    return case


def _inside(table: Fields, key: str) -> str:
    path = table.text(key, "").replace("\\", "/").removesuffix("/*").rstrip("/")
    if path.startswith("/") or ".." in path.split("/") or re.search(r"[:*?]", path):
        raise table.bad(f'"{key}" takes a path inside the checkout, not {path!r:.60}')
    return path


def _modules(table: Fields) -> tuple[str, ...]:
    names = table.texts("imports", lone=True)
    if wrong := [name for name in names if not all(map(str.isidentifier, name.split(".")))]:
        raise table.bad(f'"imports" takes names as Python imports them, such as "cv2", not {wrong[0]!r:.60}')
    return names


def _models(table: Fields) -> SharedModels:
    table.allow(*SharedModels._fields)
    return SharedModels(_command(table, "arguments"), table.text("file", ""))


def read_app(path: Path) -> App:
    """The app is named after its file."""
    hint = "Correct it in a text editor; docs/apps.md describes every key."
    table = Fields(read_toml(path, "app rules"), f"The app rules {path} have a mistake", hint)
    check_format(
        {"format": table.get("format") if "format" in table else FORMAT}, FORMAT, f"The rules file {path}"
    )
    table.allow("format", *App._fields[1:-2], "recognize", *Rules._fields, "when")
    package = table.text("package", "")
    return App(
        name=app_name(path.stem),
        title=table.text("title", path.stem),
        recognise=_paths(table, "recognise") + _paths(table, "recognize"),
        package=package and _requirement(table, "package", package),
        profile=table.choice("profile", ("training", "inference"), ""),
        glibc=table.optional_match("glibc", r"2\.\d\d", 'a version such as "2.34"') or "",
        tested=table.choice("tested", TESTED, "untried"),
        tested_on=table.text("tested_on", ""),
        repository=table.text("repository", ""),
        extensions=_inside(table, "extensions"),
        disabled_in=_inside(table, "disabled_in"),
        imports=_modules(table),
        card_options=table.texts("card_options", lone=True),
        models=_models(table.table("models")),
        rules=_rules(table),
        cases=tuple(map(_case, table.tables("when", "[[when]] number", lone=True))),
    )
