# shellcheck shell=bash
# Bash completion for gpucd. Commands, options and choices are read from its own help.

_gpucd() {
    local gpucd=${1/#\~/$HOME} typed=$2 previous=$3 command='' word words
    # Bash splits --name=value into three words.
    [[ $typed == = ]] && typed=
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}

    words=$("$gpucd" --help 2>/dev/null | sed -n -E 's/^  ([a-z]+) .*/\1/p' | xargs)
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ -z $command && " $words " == *" $word "* ]] && command=$word
    done

    local options value=''
    options=$("$gpucd" ${command:+"$command"} --help 2>/dev/null | grep '^  -' | tr -d ,)
    [[ $previous == -* ]] && value=$(grep -F -e " $previous " <<<"$options" | sed -n -E 's/.* ([^- ][^ ]*)$/\1/p')
    if [[ $value == *'|'* ]]; then
        words=${value//|/ }
    elif [[ -z $value && $typed == -* ]]; then
        words=$(grep -o -E -e '--[a-z0-9-]+' <<<"$options")
    elif [[ -n $value || -n $command ]]; then
        words=
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$typed")
}

complete -o default -F _gpucd gpucd
