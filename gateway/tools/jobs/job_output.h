// The output in a runner's report on a job, as fields of a result. Pure, and safe on any bytes.
#pragma once

#include "base/json.h"
#include "common/wire/frame.h"

struct output_form {
    int64_t offsets[2]; // where reading began, in stdout and in stderr
    bool as_base64, is_plain;
    bool has_tail; // where a stream is cut, its end is given too
    size_t room;   // if not 0, both streams are cut to this, as fit.h measures it
};

// What was left out or changed, apart from the cuts that the text itself marks.
struct output_losses {
    bool frames, bytes;
};

// Sets stdout, stderr, truncated, and the offsets to go on from.
struct output_losses job_output_report(struct wire_view report, const struct output_form *form,
                                       json_object *result);
