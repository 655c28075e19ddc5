"""`config import` for launch scripts. tests/settings/test_config_command.py has SD.Next's file."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ai_rocm.settings import saved
from ai_rocm.settings.activation import environment_for
from ai_rocm.settings.config_import.files import assignments_in
from support.hooked import rocm_prefix
from support.paths import MACHINES
from support.results import run


def read(name, text):
    """Each value, or for a dropped one the reason after a question mark."""
    found = assignments_in(Path(name), text)
    return {name: f"?{problem}" if problem else value for name, (value, problem) in found.items()}


def check(name, text, expected):
    found = read(name, text)
    if expected is None:
        assert "X" not in found
    elif expected.startswith("?"):
        assert found["X"].startswith("?")
        assert expected[1:] in found["X"]
    else:
        wanted = expected.replace("HERE", str(Path.cwd())).replace("HOME", str(Path.home()))
        assert Path(found["X"]) == Path(wanted)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@SET x=1", "1"),
        ('set "X=a & b" ignored', "a & b"),
        ('set X="quoted"', "quoted"),
        ("set X = 1 ", "1"),
        ("set X=1 && python main.py", "1"),
        ("cd app & set X=1& rem set X=2 & set X=3", "1"),
        ("set X=a^&b 100%% (c)", "a&b 100% (c)"),
        ("set X=long ^\nline", "long line"),
        ("set X=1 >nul", "1"),
        ('setx X "a b"', "a b"),
        ("rem set X=1\n:: set X=1\necho set X=1\nsetlocal", None),
        ("set base=D:\\ai\nset X=%BASE%\\hf", "D:\\ai\\hf"),
        ("setlocal EnableDelayedExpansion\nset A=1\nset X=!A!", "1"),
        ("set X=!A!", "!A!"),
        ("set X=%~dp0models\\hf", "HERE/models/hf"),
        ("set X=%~dp0\\models", "HERE/models"),
        ("set X=%USERPROFILE%\\hf", "HOME/hf"),
        ("set X=1\nset X=2", "2"),
        ("set X=1\npython main.py\nset X=", "1"),
        ("set X=1\nset X=\npython main.py", "?only clears"),
        ("set X=%OTHER%", "?depends on OTHER"),
        ("set X=%1", "?arguments"),
        ("set /p X=Which card? ", "?asks for it"),
        ("for /f %%i in ('hipinfo') do set X=%%i", "?condition"),
        ('if "%1"=="fast" set X=1', "?condition"),
        ("if exist a echo b & set X=1", "?condition"),
        ("set X=1\nif exist a (\n  echo b\n) else (\n  set X=2\n)", "?condition"),
        ("if exist a (echo b)\nset X=1", "1"),
        ('if exist "C:\\Program Files (x86)" (\n echo a\n)\nset X=1', "1"),
        ("if not defined X set X=1", "1"),
        ('if "%X%"=="" (\nset X=1\n)', "1"),
        ("if errorlevel 1 goto bad\nset X=1\npython a.py\nexit /b\n:bad\necho no python", "1"),
        ("if errorlevel 1 goto end\nset X=1\npython a.py\n:end\npause", "1"),
        ("if exist a goto run\nset X=1\n:run\npython a.py", "?condition"),
        ("if %c%==1 goto a\nset X=2\ngoto run\n:a\nset X=1\n:run\npython a.py", "?condition"),
        ("goto main\nset X=2\n:main\nset X=1\npython a.py", "1"),
    ],
)
def test_batch_files(text, expected):
    check("run.bat", text, expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("export A=1 X='a b' # why", "a b"),
        ('export X="say \\"hi\\" \\$5"', 'say "hi" $5'),
        ("export X=a#b", "a#b"),
        ('export "X=1"', "1"),
        ("X=1\nexport X", "1"),
        ("set -a\nX=1", "1"),
        ("declare -x X=1", "1"),
        ("A=2 \\\n  X=1 python main.py", "1"),
        ("cd app && exec env X=1 python main.py >log 2>&1", "1"),
        ("# export X=1\necho export X=1\necho 'a\nexport X=1'", None),
        ("cat <<'END'\nexport X=1\ndon't\nEND\nexport Y=1", None),
        ("cat <<END\ndon't\nEND\nexport X=1", "1"),
        ('base=/ai\nexport X="${base}/hf"', "/ai/hf"),
        ('export X="${X:-2}"', "2"),
        ("export X=~/hf", "HOME/hf"),
        ('export X="$HOME/hf"', "HOME/hf"),
        ('here="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"\nexport X="$here/hf"', "HERE/hf"),
        ("X=1", "?does not export"),
        ("export X=1\nunset X", "?only clears"),
        ("export X=$(touch ran)", "?nothing is run"),
        ('export X="`touch ran`"', "?nothing is run"),
        ("export X=/a:$X", "?depends on X"),
        ('export X="' + "$(a)" * 100, "?never closed"),
        ("export X=$1", "?arguments"),
        ("if true; then\n  export X=1\nfi", "?condition"),
        ("[ -d a ] && export X=1", "?condition"),
        ("case $1 in\n a) export Y=1;;\n b) export X=1;;\nesac", "?condition"),
        ("f() {\n export X=1\n}", "?condition"),
        ("f() { :; }\ncase a in b) :;; esac\nif a; then b; fi\n[ a ] || exit\nexport X=1", "1"),
    ],
)
def test_shell_scripts(text, expected):
    check("run.sh", text, expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$Env:x=1; python main.py", "1"),
        ("${env:X} = 'it''s $5' # why", "it's $5"),
        ('$env:X = "a `"b`" ""c"""', 'a "b" "c"'),
        ("$env:X = \u201c1\u201d", "1"),
        ("[System.Environment]::SetEnvironmentVariable('X', '1', 'User')", "1"),
        ("Set-Item -Path Env:\\X -Value fast", "fast"),
        ("# $env:X = 1\n<#\n$env:X = 1\n#>\nWrite-Host '$env:X = 1'\n$X = 1\n@'\n$env:X = 1\n'@", None),
        ("$base = 'D:\\ai'\n$env:X = \"$base\\hf\"", "D:\\ai\\hf"),
        ('$env:X = "$PSScriptRoot\\hf"', "HERE/hf"),
        ("$env:X = Join-Path $PSScriptRoot hf", "HERE/hf"),
        ("$env:X = $env:USERPROFILE + '\\hf'", "HOME/hf"),
        ("try { $env:X = 1 } catch { exit }", "1"),
        ("if (-not $env:X) { $env:X = '1' }", "1"),
        ("if ($a) { exit }\n$env:X = 1", "1"),
        ("$env:X = (Get-Date)", "?nothing is run"),
        ('$env:X = "$(New-Item ran)"', "?nothing is run"),
        ("$env:X += ';a'", "?depends on X"),
        ("$env:X = $null", "?only clears"),
        ("if ($a)\n{\n$env:X = 1\n}", "?condition"),
    ],
)
def test_powershell_scripts(text, expected):
    check("run.ps1", text, expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" export X = a b  # why", "a b"),
        ("X='a # b' # why", "a # b"),
        ("X=D:\\new\\tmp", "D:\\new\\tmp"),
        ('X="D:\\new\\"\nY="1"', "D:\\new\\"),
        ("A=/ai\nX=${A}/hf", "/ai/hf"),
        ("#X=1\nY='a\nX=1\n'", None),
        ("X= # nothing", "?only clears"),
    ],
)
def test_dotenv_files(text, expected):
    check(".env", text, expected)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("RUN.CMD", "set X=1"),
        ("run.bat.txt", "set X=1"),
        (".env.local", "X=1"),
        ("notes.txt", "@echo off\nset X=1"),
        ("notes.txt", "$env:X = 1"),
        ("launch", "#!/bin/sh\nX=1 python a.py"),
        ("settings", "X=1"),
    ],
)
def test_the_kind_is_told_by_the_name_or_else_the_text(name, text):
    check(name, text, "1")


TEXTS = st.text(st.sampled_from("ab1 '\"\\$`!%^&|<>(){}#;=,~é日"), min_size=1, max_size=12).filter(
    lambda text: text == text.strip()
)
WRITERS = {
    "a.sh": lambda text: f"export X={shlex.quote(text)}",
    "a.ps1": lambda text: "$env:X = '{}'".format(text.replace("'", "''")),
    "a.bat": lambda text: (
        "set X=" + "".join(f"^{sign}" if sign in '^&|<>()"' else sign for sign in text).replace("%", "%%")
    ),
    "a.env": lambda text: 'X="{}"'.format("".join(f"\\{sign}" if sign in '\\"$' else sign for sign in text)),
}


@pytest.mark.parametrize("name", WRITERS)
@given(text=TEXTS)
def test_quoted_text_comes_back_whole(name, text):
    # cmd keeps quotes around a value, which nobody means; a .env file has no way to escape a backtick.
    if not (name == "a.bat" and text[0] == text[-1] in "'\"") and not (name == "a.env" and "`" in text):
        assert read(name, f"{WRITERS[name](text)}\n") == {"X": text}


PIECES = [
    *"\n \"'`$%!^&|;#(){}=\\:<>+,",
    "X",
    "set ",
    "export ",
    "$env:X",
    "if ",
    "goto ",
    "fi",
    "<<",
    "Join-Path ",
]


@pytest.mark.parametrize("name", WRITERS)
@given(text=st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_no_text_makes_a_reader_fail(name, text):
    assert all("\0" not in value for value in read(name, text).values())


@pytest.mark.skipif(os.name == "nt", reason="it needs sh")
def test_words_mean_what_they_mean_to_a_real_shell():
    words = []
    pieces = [
        "a",
        "'b $A'",
        '"c $A \\" \\x"',
        "\\ ",
        "$A-",
        "${A}",
        "${U:-d}",
        "${A:-d}",
        "=",
        "#",
        "'\"'",
        "\\\n",
    ]

    @given(st.lists(st.sampled_from(pieces), max_size=5))
    def collect(chosen):
        words.append("_" + "".join(chosen) + "-")

    collect()
    script = "A='1 2'\n" + "".join(f"export V{number}={word}\n" for number, word in enumerate(words))
    dump = f"{shlex.quote(sys.executable)} -c 'import json, os; print(json.dumps(dict(os.environ)))'"
    real = json.loads(run("bash", "-c", script + dump).ok().stdout)
    found = read("a.sh", script)
    assert [found[f"V{number}"] for number in range(len(words))] == [real[f"V{n}"] for n in range(len(words))]


def test_a_script_that_doubles_a_value_does_not_fill_the_memory():
    assert read("a.bat", "set X=ab\n" + "set X=%X%%X%\n" * 200) == {"X": "?its value is too long"}


LAUNCHER = """\
@echo off
set MIOPEN_FIND_MODE=Fast
set PYTORCH_TUNABLEOP_FILENAME=tuned.csv
set HF_HOME=%~dp0models
set HF_TOKEN=hf_secret
set HSA_OVERRIDE_GFX_VERSION=10.3.0
set HIP_PATH=C:\\Program Files\\AMD\\ROCm\\6.2
set HIP_VISIBLE_DEVICES=0
set MIOPEN_LOG_LEVEL=loud
set MIOPEN_FIND_ENFORSE=1
set MIOPEN_DEBUG_CONV_GEMM=0
set AMD_SERIALIZE_KERNEL=3
set PYTORCH_HIPBLASLT_DISABLE=1
set PATH=%HIP_PATH%\\bin;%PATH%
set COMMANDLINE_ARGS=
python main.py
"""
REASONS = {
    "HSA_OVERRIDE_GFX_VERSION": "kernels for the card itself",
    "HIP_PATH": "another ROCm",
    "HIP_VISIBLE_DEVICES": "found your card",
    "MIOPEN_LOG_LEVEL": "'loud' is not a value for it",
    "MIOPEN_FIND_ENFORSE": "slip for MIOPEN_FIND_ENFORCE",
    "MIOPEN_DEBUG_CONV_GEMM": "last resort",
    "AMD_SERIALIZE_KERNEL": "much slower",
    "PYTORCH_HIPBLASLT_DISABLE": "no current library",
    "PATH": "belongs to the shell",
    "COMMANDLINE_ARGS": "only clears",
    "HF_HOME": "--custom",
    "HF_TOKEN": "--custom",
}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_import_keeps_choices_and_says_why_it_drops_the_rest(encoding, cli, tmp_path):
    prefix, path = rocm_prefix(tmp_path / "env", device_mask="1"), tmp_path / "app" / "run.bat"
    path.parent.mkdir()
    path.write_text(LAUNCHER, encoding=encoding, newline="\r\n")
    result = cli("config", "import", path, "-p", prefix, "--dry-run", "--json").ok().json
    assert not saved.environment_file(prefix).exists()
    assert (set(result["set"]), set(result["dropped"])) == (
        {"MIOPEN_FIND_MODE", "PYTORCH_TUNABLEOP_FILENAME"},
        set(REASONS),
    )
    assert [name for name, reason in REASONS.items() if reason not in result["dropped"][name]] == []
    assert "hf_secret" not in cli("config", "import", path, "-p", prefix, "--custom").ok().text
    seen = environment_for(prefix)
    assert (seen["MIOPEN_FIND_MODE"], seen["HF_TOKEN"]) == ("2", "hf_secret")
    assert [seen["HF_HOME"], seen["PYTORCH_TUNABLEOP_FILENAME"]] == [
        str(path.with_name(name)) for name in ("models", "tuned.csv")
    ]


def test_an_override_is_dropped_with_no_radeon_in_sight_too(cli, tmp_path):
    (path := tmp_path / "run.sh").write_text("HSA_OVERRIDE_GFX_VERSION=10.3.0 MIOPEN_FIND_MODE=3 python a.py")
    result = cli("config", "import", path, "--machine", MACHINES / "no-gpu.json", "--json").ok().json
    assert (result["set"], list(result["dropped"])) == (
        {"MIOPEN_FIND_MODE": "3"},
        ["HSA_OVERRIDE_GFX_VERSION"],
    )


@pytest.mark.parametrize("content", [b"", b"python main.py", b"MZ\x90\0\0set X=1"])
def test_a_file_that_sets_nothing_is_refused(content, cli, tmp_path):
    (path := tmp_path / "run.bat").write_bytes(content)
    result = cli("config", "import", path, "-p", rocm_prefix(tmp_path / "env"))
    assert (result.status, "sets no variables" in result.stderr) == (2, True)
