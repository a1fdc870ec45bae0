#compdef fleetrun
# Completion for zsh. fleetrun itself says what may come next.
_fleetrun() {
    local line word description before=$compstate[nmatches]
    local -a candidates
    for line in ${(f)"$(${(Q)~words[1]} __complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)"}; do
        case $line in
        :files) _files ;;
        :folders) _files -/ ;;
        *)
            word=${line%%$'\t'*} description=${line#*$'\t'}
            candidates+=("${word//:/\\:}${description:+:$description}")
            ;;
        esac
    done
    (($#candidates)) && _describe fleetrun candidates
    ((compstate[nmatches] > before))
}

if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
    _fleetrun "$@"
else
    compdef _fleetrun fleetrun
fi
