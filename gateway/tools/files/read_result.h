// The range that a call of sandbox_read_file asks for, and its result.
#pragma once

#include "docker/archive.h"
#include "gateway/call/call.h"

int64_t read_result_most(const struct call *call);
// Writes the fields of WIRE_READ that choose what is read.
void read_result_write_range(const struct call *call, struct wire_out *fields);

// Each fills in call->result, which has its `path`, or fails the call if the key may not have what
// it asks for. The first goes on with `then`, and has the secrets of the call's session.
void read_result_from_runner(struct call *call, struct wire_view reply,
                             void (*then)(struct call *call));
// The second ends the call. For a file, `offset` lies within the bytes that came.
void read_result_from_archive(struct call *call, const struct blueprint *blueprint,
                              const struct archive_content *content, int64_t offset);
