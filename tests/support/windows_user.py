"""Someone on Windows, under Wine, with a fresh copy of the project, an empty profile and a Python on PATH."""

from pathlib import PureWindowsPath

from support.new_user import copy_checkout, typed_commands
from support.wine import PYTHON

# Long enough for a machine that is busy with other tests.
_PATIENCE = 1200


class WindowsUser:
    """In scripts, the variable CHECKOUT names the copy."""

    def __init__(self, wine, name):
        self.wine = wine
        self.profile = wine.scratch / name
        self.profile.mkdir()
        self.home = self.profile / ".ai-rocm"
        self.checkout = copy_checkout(wine.scratch / "ai-rocm main")
        # Wine puts its own USERPROFILE over the one that it is given, so each script sets it.
        self._env = {"WINEPATH": PureWindowsPath(PYTHON).parent, "PROFILE": self.profile}
        self._env["CHECKOUT"] = self.checkout

    def cmd(self, script, **variables):
        # In mamba's own script, Wine's cmd garbles a TMP under AppData.
        start = 'set "USERPROFILE=%PROFILE%"\nset "TMP=C:\\scratch"\n'
        return self.wine.cmd(start + script, env=self._env | variables, timeout=_PATIENCE)

    def powershell(self, script, **variables):
        start = "$env:USERPROFILE = $env:PROFILE\n"
        return self.wine.powershell(start + script, env=self._env | variables, timeout=_PATIENCE)

    def bootstrap(self, arguments="", *, shell="cmd", **variables):
        """`arguments` are as typed in that shell."""
        command = f"python bootstrap.py {arguments}"
        if shell == "cmd":
            return self.cmd(f'cd "%CHECKOUT%"\n{command}\nexit %ERRORLEVEL%', **variables)
        return self.powershell(f"cd $env:CHECKOUT\n{command}\nexit $LASTEXITCODE", **variables)

    def follow(self, install, script, *, shell="cmd", **variables):
        """Type the lines that `install` printed, and then `script`."""
        lines = [line.strip() for line in typed_commands(install).splitlines()]
        assert lines, install.text
        if shell != "cmd":
            return self.powershell("\n".join([*lines, script]), **variables)
        # At the prompt a batch file returns by itself; within another one it needs `call`.
        called = (f"call {line}" if line.split()[1] == "activate" else line for line in lines)
        return self.cmd("\n".join([*called, script]), **variables)


def said(result, label):
    """The rest of each line that starts with `label`."""
    lines = result.stdout.splitlines()
    return [line.removeprefix(label).strip() for line in lines if line.startswith(label)]
