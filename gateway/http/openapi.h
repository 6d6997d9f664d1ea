// The tools and the routes, as an OpenAPI document.
#pragma once

#include "gateway/http/route.h"

// `routes` ends with NULL. Gives a reference, with only what the key may use.
json_object *openapi_document(const struct route *const *routes, const struct key *key);
