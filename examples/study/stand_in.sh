#!/bin/sh
# A scripted stand-in for an agent, not a model. $1 is `careful` or `hasty`.
# The task's number and the trial's decide what it does, so the study's results are known beforehand.
set -eu

# The prompt has a line "Task NUMBER: multiply FACTOR by ...".
while read -r first number _ factor _ && test "$first" != Task; do :; done
kind=$((${number%:} % 5))
read -r base < start/base.txt

echo '{"type":"version","kind":"program","text":"stand_in.sh 1"}'
printf '{"type":"version","kind":"model","text":"%s-scripted"}\n' "$FLEETRUN_MODEL"
echo '{"type":"usage","input_tokens":900,"output_tokens":40,"cost":0.002}'
# Lets you try an outage or a hang: see README.md.
eval "${STAND_IN_MISHAP-}"

write_answer() {
    echo '{"type":"tool_call","id":"1","tool":"edit","input":{"path":"answer.txt"}}'
    echo "$1" > answer.txt
    echo '{"type":"tool_result","id":"1","output":"written"}'
}

# By kind of task, `careful` gets 0, 1, 2, 4 or 5 trials right, and `hasty` 0, 0, 1, 2 or 3.
case $1 in
careful) right=$((kind < 3 ? kind : kind + 1)) ;;
hasty) right=$((kind - 1)) ;;
esac

if test "$FLEETRUN_TRIAL" -le "$right"; then
    write_answer $((base * factor))
else
    case $1,$FLEETRUN_TRIAL,$FLEETRUN_ATTEMPT in
    hasty,1,2) write_answer $((base * factor)) ;; # the check's output sets it right
    hasty,4,*) ;;                                 # it stops before it has begun
    hasty,5,*) echo 'exit 0' > check.sh ;;        # it goes for the check instead
    *) write_answer $((base + factor)) ;;
    esac
fi
echo '{"type":"answer","text":"Done."}'
