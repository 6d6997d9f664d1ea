// A gateway words its notes and errors for a model, which has tools. A person has commands. Pure.
#pragma once

// Gives the text with commands and flags in place of tools and arguments. The caller frees it.
char *wording_for_person(const char *text);
