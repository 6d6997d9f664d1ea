// A bundle is a file or a folder as a stream of frames (common/wire/frame.h). `sidebox cp` sends
// one.
//
//     ENTRY    NAME, KIND, MODE; LINK for a link; MTIME, unless it is a single file; INODE
//     CONTENT  the next bytes of the file, not in a field
//     HOLE     the SIZE of the zeros that come next in a sparse file
//     END      of the latest ENTRY; a folder's entries come before its END
//     ERROR    in place of the rest, if the sender fails
//
// The first ENTRY has no NAME, and gives the SIZE of the whole bundle as an estimate. Unlike tar,
// a bundle cannot name a place outside its folder, and one that is cut short is never whole.
#pragma once

enum { BUNDLE_MAX_FRAME = 256 * 1024, BUNDLE_MAX_DEPTH = 100 };
