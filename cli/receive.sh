#!/bin/sh
# The receiving half of `sidebox cp`, in a sandbox or on the user's machine. It is embedded in sidebox.
# Usage: receive.sh TARGET NAME folder          with a tar archive on stdin
#        receive.sh TARGET NAME file SIZE MODE  with the content
#
# All of it is stored aside first. A file that exists keeps its owner and mode, and what is new takes
# its folder's owner, so that a non-root app can still use it.
set -e

fail() {
    echo "$*" >&2
    exit 1
}

give() { chown -hR "$(stat -L -c %u:%g "$2")" "$1" 2>/dev/null; }

make_folder() {
    [ ! -d "$1" ] || return 0
    make_folder "$(dirname "$1")"
    mkdir "$1"
    give "$1" "$(dirname "$1")" || true
}

# The file grows first, so that a full disk is met while the old bytes are still whole.
overwrite() {
    old=$(stat -c %s "$2")
    if ! tail -c "+$((old + 1))" "$1" >>"$2"; then
        truncate -s "$old" "$2" 2>/dev/null || true
        fail "$2 was left as it was"
    fi
    cat "$1" 1<>"$2"
    truncate -s "$(stat -c %s "$1")" "$2"
}

# A rename cannot leave a mount, replace one, or keep a file's other names.
replace() {
    draft=${2%/*}/.sidebox-$$
    if [ "$(stat -c '%d 1' "${2%/*}/")" = "$(stat -c '%d %h' "$2")" ] && [ -w "$2" ] &&
        ! grep -qF " $2 " /proc/self/mountinfo &&
        { chown "$(stat -c %u:%g "$2")" "$1" && chmod "$(stat -c %a "$2")" "$1" && mv "$1" "$draft"; } 2>/dev/null; then
        mv -f "$draft" "$2"
    else
        rm -f "$draft"
        overwrite "$1" "$2"
    fi
}

is_plain() { test "$1" "$2" && [ ! -L "$2" ]; }

# No link below the target is followed: it may have come from the other side, or mean something else to the app.
place() {
    if is_plain -d "$1" && is_plain -d "$2"; then
        for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
            if [ -e "$entry" ] || [ -L "$entry" ]; then place "$entry" "$2/${entry##*/}"; fi
        done
    elif is_plain -f "$1" && is_plain -f "$2"; then
        replace "$1" "$2"
    elif is_plain -e "$2" && ! is_plain -f "$2" || { is_plain -d "$1" && { [ -e "$2" ] || [ -L "$2" ]; }; }; then
        fail "$2 is in the way: it is not of the same kind as what is copied"
    else
        give "$1" "${2%/*}/" || true
        rm -f "$2"
        mv "$1" "$2"
    fi
}

to=$1
if [ -d "$to" ]; then
    to=$to/$2
elif [ "$3" = file ] && [ "${to%/}" != "$to" ]; then
    fail "$to is not a folder"
fi
make_folder "$(dirname "$to")"
to=$(readlink -f "$to")

beside=${to%/*}/
[ ! -d "$to" ] || beside=$to/
[ -w "$beside" ] || { [ -e "$to" ] && beside=${TMPDIR:-/tmp}/; } || fail "$beside cannot be written"
aside=$(mktemp -d "$beside.sidebox-XXXXXX" 2>/dev/null) || aside=$(mktemp -d)
trap 'chmod -R u+w "$aside"; rm -rf "$aside"' EXIT
trap 'exit 1' INT TERM

if [ "$3" = folder ]; then
    mkdir "$aside/new"
    tar -xof - -C "$aside/new"
    # tar takes an archive that is cut between two files for a whole one, so a sender that fails
    # sends TERM before it ends our input.
    cat >/dev/null
    chmod -R ug-s,u+w "$aside/new"
else
    cat >"$aside/new"
    [ "$(stat -c %s "$aside/new")" -ge "$4" ] || fail "the file came short"
    chmod "$5" "$aside/new"
fi
trap '' INT TERM
place "$aside/new" "$to"
