@rem Puts back the variables that activation changed. ai_rocm/settings/bookkeeping.py describes the record.

@if not defined _AI_ROCM_NAMES exit /b 0
@for %%N in (%_AI_ROCM_NAMES%) do @call :restore %%N
@exit /b 0

:restore
@set "%1="
@if not defined _AI_ROCM_OLD_%1 exit /b 0
@rem Only delayed expansion and FOR variables move text without cmd parsing it again.
@if "!!"=="" (set "%1=!_AI_ROCM_OLD_%1!") else (
    setlocal EnableDelayedExpansion
    for /f "tokens=1* delims=|" %%x in ("-|!_AI_ROCM_OLD_%1!") do @(endlocal & set "%1=%%y")
)
@set "_AI_ROCM_OLD_%1="
@exit /b 0
