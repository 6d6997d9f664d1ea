#!/bin/sh
# The receiving half of `sidebox cp`, in a sandbox or on the user's machine. It is embedded in sidebox.
# Usage: receive.sh TOKEN TARGET NAME folder          with the output of pack.sh on stdin
#        receive.sh TOKEN TARGET NAME file SIZE MODE  with the content
#        receive.sh TOKEN TARGET NAME tidy            removes what a killed run with that TOKEN left
#
# All of it is stored aside first. A file that exists keeps its owner and mode, and what is new takes
# its folder's owner, so that a non-root app can still use it.
set -e
hidden=.sidebox-$1
shift

fail() {
    echo "$*" >&2
    exit 1
}

give() { chown -hR "$(stat -L -c %u:%g "$2")" "$1" 2>/dev/null; }
is_plain() { test "$1" "$2" && [ ! -L "$2" ]; }
exists() { [ -e "$1" ] || [ -L "$1" ]; }

make_folder() {
    [ ! -d "$1/" ] || return 0
    make_folder "${1%/*}"
    [ -d "$1/" ] || { mkdir "$1" && { give "$1" "${1%/*}/" || true; }; }
}

tidy_up() {
    trap '' INT TERM
    rm -rf "$aside" 2>/dev/null || { chmod -R u+rwx "$aside" && rm -rf "$aside"; }
}

unpack() {
    mkdir "$aside/new"
    { tee /dev/fd/3 | tail -c 14 >"$aside/end"; } 3>&1 | { tar -xof - -C "$aside/new" && cat >/dev/null; }
    grep -q sidebox:whole "$aside/end" || fail "the folder came short, so nothing was changed"
    chmod -R ug-s "$aside/new"
    find "$aside/new" -type d -exec chmod u+w {} +
    find "$aside/new" \( -type b -o -type c \) -exec rm -f {} +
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
    draft=${2%/*}/$hidden-draft
    trap 'rm -f "$draft"' EXIT
    if [ "$(stat -c '%d 1' "${2%/*}/")" = "$(stat -c '%d %h' "$2")" ] &&
        { chown "$(stat -c %u:%g "$2")" "$1" && chmod "$(stat -c %a "$2")" "$1" && mv "$1" "$draft"; } 2>/dev/null; then
        mv -f "$draft" "$2" 2>/dev/null || overwrite "$draft" "$2"
    else
        rm -f "$draft"
        overwrite "$1" "$2"
    fi
}

check() {
    if is_plain -e "$2" && ! is_plain -f "$2" && ! { [ -p "$1" ] && [ -p "$2" ]; } ||
        { is_plain -d "$1" && exists "$2"; }; then
        fail "$2 is in the way, since it is not of the same kind as what is copied; nothing was changed"
    fi
    [ -w "${2%/*}/" ] || { is_plain -f "$2" && [ -w "$2" ]; } || fail "$2 cannot be written; nothing was changed"
}

# An interrupt takes effect between two of these.
place() (
    trap '' INT TERM
    if is_plain -f "$1" && is_plain -f "$2"; then
        replace "$1" "$2"
    else
        give "$1" "${2%/*}/" || true
        rm -f "$2"
        mv "$1" "$2"
    fi
)

# Runs $1 on each pair that is not two folders. No link below the target is followed: it may have come
# from the other side, or mean something else to the app.
each_pair() {
    if is_plain -d "$2" && is_plain -d "$3"; then
        for entry in "$2"/* "$2"/.[!.]* "$2"/..?*; do
            if exists "$entry"; then each_pair "$1" "$entry" "$3/${entry##*/}"; fi
        done
    else
        "$1" "$2" "$3"
    fi
}

to=$1
if [ -d "$to" ]; then
    to=$to/$2
elif [ "$3" = file ] && [ "${to%/}" != "$to" ]; then
    fail "$to is not a folder"
fi
while [ "${to%/}" != "$to" ]; do to=${to%/}; done
make_folder "${to%/*}"
# The dot keeps a newline at the end of a name.
to=$(readlink -f "${to:-/}" && echo .) || fail "$1 is a link that leads nowhere"
to=${to%?.}

beside=${to%/*}/
[ ! -d "$to" ] || beside=$to/
[ -w "$beside" ] || { [ -e "$to" ] && beside=${TMPDIR:-/tmp}/; } || fail "$beside cannot be written"
aside=$beside$hidden
trap tidy_up EXIT
[ "$3" != tidy ] || exit 0
mkdir -m 700 "$aside" 2>/dev/null || { aside=${TMPDIR:-/tmp}/$hidden && mkdir -m 700 "$aside"; }
trap 'exit 1' INT TERM

if [ "$3" = folder ]; then
    unpack
else
    cat >"$aside/new"
    [ "$(stat -c %s "$aside/new")" -ge "$4" ] || fail "the file came short, so nothing was changed"
    chmod "$5" "$aside/new"
fi
each_pair check "$aside/new" "$to"
each_pair place "$aside/new" "$to"
