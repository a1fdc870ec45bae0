#!/bin/sh
# Passes if answer.txt holds the product of $1 and the number in start/base.txt.
set -eu

read -r base < start/base.txt
if ! test -f answer.txt; then
    echo "there is no answer.txt"
    exit 1
fi
read -r answer < answer.txt
if test "$answer" != "$((base * $1))"; then
    echo "$answer is not the product"
    exit 1
fi
