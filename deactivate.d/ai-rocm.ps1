# Puts back the variables that activation changed. ai_rocm/settings/journal.py describes the record.

& {
    foreach ($name in "$env:_AI_ROCM_NAMES".Split(' ') -match '^[A-Za-z_][A-Za-z0-9_]*$') {
        $old = [Environment]::GetEnvironmentVariable("_AI_ROCM_OLD_$name")
        # A plain $null would arrive as an empty string, which newer PowerShell keeps as a value.
        if ($null -eq $old) {
            [Environment]::SetEnvironmentVariable($name, [NullString]::Value)
        } else {
            [Environment]::SetEnvironmentVariable($name, $old)
        }
        [Environment]::SetEnvironmentVariable("_AI_ROCM_OLD_$name", [NullString]::Value)
    }
}
