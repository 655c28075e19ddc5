# shellcheck shell=sh
# Puts back the variables that activation changed. ai_rocm/settings/bookkeeping.py describes the record.

# The list is cut up by hand, because zsh does not split words and IFS may be anything.
_ai_rocm_names="${_AI_ROCM_NAMES-} "
while [ -n "$_ai_rocm_names" ]; do
    _ai_rocm_name=${_ai_rocm_names%% *}
    _ai_rocm_names=${_ai_rocm_names#* }
    case $_ai_rocm_name in "" | [0-9]* | *[!A-Za-z0-9_]*) continue ;; esac
    eval "if [ -n \"\${_AI_ROCM_OLD_$_ai_rocm_name+set}\" ]; then
        export $_ai_rocm_name=\"\$_AI_ROCM_OLD_$_ai_rocm_name\"
    else
        unset $_ai_rocm_name
    fi"
    unset "_AI_ROCM_OLD_$_ai_rocm_name"
done
unset _ai_rocm_names _ai_rocm_name
