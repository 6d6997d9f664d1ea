// Masks the content of files, a line at a time, so that a secret has the same tag in any range or
// diff.
#pragma once

#include "gateway/filter/mask.h"

// A secret's name or the start of its key is seldom further from it than this.
enum { FILE_MASK_MARGIN = 16 << 10 };

// Gives the secrets of some of a file's bytes, tidy.
void file_mask_find(const struct masker *masker, const char *path, const char *bytes, size_t length,
                    struct spans *spans);

// An app logs what anyone sends it, so a tag in its log would confirm a guess.
bool file_mask_has_tags(const char *path);

char *file_mask_text(const struct masker *masker, const char *path, const char *text); // owned
