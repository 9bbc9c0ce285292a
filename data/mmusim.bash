# shellcheck shell=bash
# Bash completion for mmusim. Commands, options and names come from the program itself.

_mmusim_names() {
    "$1" list "$2" 2>/dev/null | cut -d ' ' -f 1
}

# _mmusim_list PROGRAM PREVIOUS
_mmusim_list() {
    case $2 in
    list) echo machines kernels experiments workloads params metrics schema ;;
    machines | kernels | experiments | workloads) _mmusim_names "$1" "$2" ;;
    params) _mmusim_names "$1" workloads ;;
    schema) echo machine kernel experiment ;;
    esac
}

# _mmusim_from_help PROGRAM COMMAND PREVIOUS CURRENT
_mmusim_from_help() {
    local help value

    help=$("$1" "$2" --help 2>/dev/null)
    [[ $help =~ \ "$3"(, --[a-z-]+)?=([^ ]+) ]] && value=${BASH_REMATCH[2]}
    if [[ ${value-} ]]; then
        # Choices are in lower case, and placeholders in capitals.
        [[ $value == "${value,,}" ]] && echo "${value//|/ }"
    elif [[ $4 == -* ]]; then
        sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p' <<<"$help"
    elif [[ $2 == list ]]; then
        _mmusim_list "$1" "$3"
    elif [[ $2 == measure ]]; then
        _mmusim_names "$1" workloads
    elif [[ $help == *'[EXPERIMENT]'* ]]; then
        { _mmusim_names "$1" experiments && _mmusim_names "$1" workloads; } | sort -u
    fi
}

# _mmusim_words PROGRAM COMMAND PREVIOUS CURRENT
_mmusim_words() {
    case $3 in
    --machine | -m) _mmusim_names "$1" machines ;;
    --kernel | --workload) _mmusim_names "$1" "${3#--}s" ;;
    --set | -s | --vary) _mmusim_names "$1" params | sed 's/$/=/' ;;
    --x | -x | --by | --panel) _mmusim_names "$1" params && echo variant machine kernel workload ;;
    --y | -y | --best | --metric | --ranges) _mmusim_names "$1" metrics ;;
    --pin) _mmusim_names "$1" metrics && echo counts ;;
    --free) _mmusim_names "$1" params | sed -n 's/^machine\.cost\.//p' ;;
    --kind) echo lines bars stack heatmap ;;
    *) _mmusim_from_help "$@" ;;
    esac
}

_mmusim() {
    local program=$1 current=$2 previous=$3 words

    COMPREPLY=()
    # Bash parts --machine=NAME at the equals sign, and the KEY=VALUE of --set too.
    if [[ $previous == = || ${COMP_WORDS[COMP_CWORD]} == = ]]; then
        [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
        [[ $previous == -* ]] || return 0
    fi
    if ((COMP_CWORD == 1)); then
        words="$("$program" --help | sed -nE '/^Commands:/,/^$/s/^  ([a-z]+) .*/\1/p') --help --version"
    else
        words=$(_mmusim_words "$program" "${COMP_WORDS[1]}" "$previous" "$current")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
    if [[ ${COMPREPLY[0]-} == *= ]]; then
        compopt -o nospace 2>/dev/null
    fi
    return 0
}

# With no word to offer, it falls back on the names of files.
complete -o default -F _mmusim mmusim
