# Puts back the variables that activation changed. ai_rocm/settings/bookkeeping.py describes the record.
# No .NET calls, which Constrained Language Mode forbids.

& {
    Set-StrictMode -Off
    $WhatIfPreference = $false
    $ConfirmPreference = 'None'

    foreach ($name in "$env:_AI_ROCM_NAMES" -split ' ' -match '^[A-Za-z_][A-Za-z0-9_]*$') {
        $old = Get-Item -LiteralPath "Env:_AI_ROCM_OLD_$name" -ErrorAction Ignore
        if ($old) {
            Set-Item -LiteralPath "Env:$name" -Value $old.Value
            Remove-Item -LiteralPath "Env:_AI_ROCM_OLD_$name" -ErrorAction Ignore
        } else {
            Remove-Item -LiteralPath "Env:$name" -ErrorAction Ignore
        }
    }
}
