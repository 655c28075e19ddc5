# Applies ai-rocm's variable policy; `ai-rocm env` explains the result. Must run on PowerShell 5.1.

& {
    Set-StrictMode -Off
    $ErrorActionPreference = 'Continue'
    $PSNativeCommandUseErrorActionPreference = $false
    $status = $global:LASTEXITCODE

    $python = "$env:CONDA_PREFIX/python.exe", "$env:CONDA_PREFIX/bin/python" |
        Where-Object { [IO.File]::Exists($_) } | Select-Object -First 1
    $steps = $null
    try {
        if ($python) {
            $steps = & $python -I -S -c "import os, site, sys; sys.path += site.getsitepackages([os.environ['CONDA_PREFIX']]); from ai_rocm.settings.hook import main; main()" powershell 2>$null
        }
    } catch {
        $steps = $null
    }
    $global:LASTEXITCODE = $status
    if (-not $steps) {
        [Console]::Error.WriteLine("ai-rocm: the ROCm variables were not set. Run 'ai-rocm doctor'.")
    }

    foreach ($step in $steps) {
        $action, $name, $text = $step.Split(' ')
        $text = [Uri]::UnescapeDataString($text)
        switch ($action) {
            'set' { [Environment]::SetEnvironmentVariable($name, $text) }
            'copy' { [Environment]::SetEnvironmentVariable($name, [Environment]::GetEnvironmentVariable($text)) }
            # A plain $null would arrive as an empty string, which newer PowerShell keeps as a value.
            'unset' { [Environment]::SetEnvironmentVariable($name, [NullString]::Value) }
            'warn' { [Console]::Error.WriteLine($text) }
        }
    }
}
