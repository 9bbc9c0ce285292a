# shellcheck shell=bash
# Bash completion for mmusim. It asks the program for every word, so it cannot fall behind.

_mmusim_names() {
    "$1" list "$2" 2>/dev/null | cut -d ' ' -f 1
}

# _mmusim_words PROGRAM COMMAND PREVIOUS CURRENT
_mmusim_words() {
    case $3 in
    --machine | --kernel | --workload) _mmusim_names "$1" "${3#--}s" ;;
    --set | --vary) _mmusim_names "$1" params | sed 's/$/=/' ;;
    --x | -x | --by | --panel) _mmusim_names "$1" params && echo variant machine kernel workload ;;
    --y | -y | --best) _mmusim_names "$1" metrics ;;
    --format) echo text json csv ;;
    --kind) echo lines bars stack heatmap ;;
    list) echo machines kernels experiments workloads params metrics schema ;;
    *)
        local help
        help=$("$1" "$2" --help 2>/dev/null)
        if [[ $4 == -* ]]; then
            sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p' <<<"$help"
        elif [[ $2 == list ]]; then
            _mmusim_names "$1" "${3/params/workloads}"
        elif [[ $help == *'[EXPERIMENT]'* && $3 != -* ]]; then
            _mmusim_names "$1" experiments
        fi
        ;;
    esac
}

_mmusim() {
    local program=$1 current=$2 previous=$3 words

    # Bash parts --machine=NAME at the equals sign.
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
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
