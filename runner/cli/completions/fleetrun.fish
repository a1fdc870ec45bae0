# Completion for fish. fleetrun itself says what may come next.
function __fleetrun_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l unescaped (string unescape -- "$current")
    set -l program (string replace -r '^~' -- $HOME $words[1])
    for line in ($program __complete $words[2..] "$unescaped" 2>/dev/null)
        switch $line
            case :files
                __fish_complete_path "$current"
            case :folders
                __fish_complete_directories "$current"
            case '*'
                printf '%s\n' $line
        end
    end
end
complete -c fleetrun -f -a '(__fleetrun_complete)'
