# Completion for bash. fleetrun itself says what may come next.
_fleetrun() {
    local line=${COMP_LINE:0:COMP_POINT} words word
    # shellcheck disable=SC2162 # Backslashes are meant to be taken out.
    IFS=$' \t' read -a words <<<"$line"
    [[ $line == *[^\\]' ' ]] && words+=('')
    # Bash replaces only what follows the last = or :.
    local kept=${words[-1]%"${words[-1]##*[=:]}"}
    COMPREPLY=()
    while IFS=$'\t' read -r word _; do
        case $word in
        :files | :folders)
            local action=file
            [[ $word == :folders ]] && action=directory
            while IFS= read -r word; do
                [[ -d ${word/#\~/$HOME} ]] && word+=/
                printf -v word %q "${word#"$kept"}"
                COMPREPLY+=("${word/#\\\~/\~}")
            done < <(compgen -A "$action" -- "${words[-1]}")
            ;;
        *)
            printf -v word %q "${word#"$kept"}"
            COMPREPLY+=("$word")
            ;;
        esac
    done < <("${words[0]/#\~/$HOME}" __complete "${words[@]:1}" 2>/dev/null)
    [[ ${COMPREPLY[0]-} != */ ]] || compopt -o nospace 2>/dev/null
}
complete -F _fleetrun fleetrun
