// The tool table, written out for MCP clients, as OpenAPI, and as a page of the manual.
// The first two give a reference, and hold only the tools and arguments that the scope may use.
#pragma once

#include "gateway/tools/table.h"

json_object *schema_mcp_tools(enum scope scope);
json_object *schema_openapi(enum scope scope);
void schema_write_manual(struct buf *page);
