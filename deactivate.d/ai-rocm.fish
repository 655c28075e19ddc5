# Puts back the variables that activation changed. ai_rocm/settings/bookkeeping.py describes the record.

set -l name
for name in (string split ' ' -- "$_AI_ROCM_NAMES" | string match -r '^[A-Za-z_][A-Za-z0-9_]*$')
    set -l old _AI_ROCM_OLD_$name
    if set -q $old
        set -gx $name "$$old"
    else
        set -eg $name
    end
    set -eg $old
end
true
