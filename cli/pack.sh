#!/bin/sh
# The sending half of `sidebox cp` for a folder, in a sandbox or on the user's machine. It is embedded in sidebox.
# Usage: pack.sh FOLDER [TAR_OPTION...]
set -e
folder=$1
shift
# GNU tar's 1 is a warning that a file was changing, as a live log does.
tar -cf - "$@" -C "$folder" . || { [ $? = 1 ] && tar --version 2>&1 | grep -q 'GNU tar'; } || exit 1
# tar takes an archive that is cut between two files for a whole one, so receive.sh looks for this.
echo sidebox:whole
