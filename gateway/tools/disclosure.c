#include "gateway/tools/disclosure.h"

bool disclosure_may_enter(const struct call *call, const struct blueprint *blueprint) {
    return call->caller->key->scope >= SCOPE_OPERATE && blueprint && !blueprint->why_closed;
}

bool disclosure_allows_tags(const struct call *call, const struct blueprint *blueprint) {
    return call->caller->key->scope == SCOPE_READ || disclosure_may_enter(call, blueprint);
}

void disclosure_for_files(struct masker *masker, const struct call *call,
                          const struct blueprint *blueprint) {
    if (blueprint && disclosure_allows_tags(call, blueprint))
        masker_learn(masker, blueprint->configured);
}
