// The tool table, written out as JSON Schema, for MCP clients, and as a page of the manual.
#pragma once

#include "gateway/tools/table.h"

// These give a reference, and hold only the tools and arguments that the key may use.
json_object *schema_of_arguments(const struct argument *const *arguments, const struct key *key);
json_object *schema_of_shape(const char *shape); // see struct tool
json_object *schema_mcp_tools(const struct key *key);

void schema_write_manual(struct buf *page);
