#include "gateway/compose/project.h"
#include "gateway/compose/rewrite.h"
#include "gateway/compose/wishes.h"
#include "tests/unit/unit.h"

#define WEB "services:\n  web:\n"

// With no `after`, the layout must be refused.
static const struct {
    const char *name, *before, *edit, *after;
} layouts[] = {
    { "a plain value keeps its comment", WEB "    image: a:1 # why\n", "{'image':'a:2'}",
      WEB "    image: a:2 # why\n" },
    { "quotes stay", WEB "    image: 'a:1'\n    mem_limit: \"1g\"\n",
      "{'image':'a:2','memory':1048576}", WEB "    image: 'a:2'\n    mem_limit: \"1m\"\n" },
    { "an anchor and a tag stay", WEB "    image: &i !!str a:1\n", "{'image':'a:2'}",
      WEB "    image: &i !!str a:2\n" },
    { "an alias is replaced", "x: &i a:1\n" WEB "    image: *i\n", "{'image':'a:2'}",
      "x: &i a:1\n" WEB "    image: \"a:2\"\n" },
    { "no last line end", WEB "    image: a:1", "{'pids':5}",
      WEB "    image: a:1\n    pids_limit: 5" },
    { "before the comments that follow", WEB "    image: a # one\n\n  # two\n  db: {}\n",
      "{'pids':5}", WEB "    image: a # one\n    pids_limit: 5\n\n  # two\n  db: {}\n" },
    { "a word that YAML would read as a switch", WEB "    environment:\n      A: b\n      C:\n",
      "{'env':{'A':'no','C':'1.10'}}",
      WEB "    environment:\n      A: \"no\"\n      C: \"1.10\"\n" },
    { "a block scalar", WEB "    command: |\n      a\n      b\n\n    image: a\n",
      "{'command':['c','$d']}", WEB "    command: [\"c\", \"$$d\"]\n\n    image: a\n" },
    { "a list that is not indented", WEB "    command:\n    - a\n    - b\n    image: a\n",
      "{'command':['c']}", WEB "    command: [\"c\"]\n    image: a\n" },
    { "a list of variables", WEB "    environment:\n      - A=1\n      - AB=2\n      - 'C=3'\n",
      "{'env':{'A':'x y','AB':null,'D':'4'}}",
      WEB "    environment:\n      - \"A=x y\"\n      - 'C=3'\n      - 'D=4'\n" },
    { "the last variable takes its section",
      WEB "    image: a\n    environment:\n      A: 1\n  db: {}\n", "{'env':{'A':null}}",
      WEB "    image: a\n  db: {}\n" },
    { "JSON stays JSON", "{\"services\": {\"web\": {\"environment\": {\"A\": 1, \"B\": 2}}}}",
      "{'env':{'A':null,'C':'3'}}",
      "{\"services\": {\"web\": {\"environment\": {\"B\": 2, \"C\": \"3\"}}}}" },
    { "an aliased mapping is merged", "x: &e {A: 1}\n" WEB "    environment: *e\n",
      "{'env':{'A':'2'}}", "x: &e {A: 1}\n" WEB "    environment: {<<: *e, \"A\": \"2\"}\n" },
    { "an aliased list", "x: &e [A=1]\n" WEB "    environment: *e\n", "{'env':{'A':'2'}}", NULL },
    { "an inherited variable is not removed", "x: &c {environment: {A: 1}}\n" WEB "    <<: *c\n",
      "{'env':{'A':null}}", NULL },
    { "merges that loop", WEB "    &w\n    <<: [*w, *w, *w]\n", "{'pids':5}",
      WEB "    &w\n    <<: [*w, *w, *w]\n    pids_limit: 5\n" },
    { "a new volume is declared", WEB "    volumes:\n      - ./a:/a\nvolumes:\n",
      "{'mounts':[{'path':'/b','type':'volume','source':'shop_b1'}]}",
      WEB "    volumes:\n      - ./a:/a\n      - b1:/b\nvolumes:\n  b1: {}\n" },
    { "a bind moves",
      WEB "    volumes:\n      - ${D:-/srv}:/a:ro\n      - {source: ./c, target: /c}\n",
      "{'mounts':[{'path':'/b','from':'/a','type':'bind','source':'/srv'},"
      "{'path':'/d','from':'/c','type':'bind','source':'/c'}]}",
      WEB "    volumes:\n      - \"${D:-/srv}:/b:ro\"\n      - {source: ./c, target: \"/d\"}\n" },
    { "a first network keeps the default", WEB "    image: a\n", "{'networks':{'proxy':true}}",
      WEB "    image: a\n    networks: [\"default\", \"proxy\"]\nnetworks:\n  proxy:\n    "
          "external: true\n" },
};

static json_object *rewrite(const char *yaml, const char *dotenv, const char *edit_text) {
    auto_json *project = unit_json("{'folder':'/p','listed':['/p/c'],'env_files':['/p/.env'],"
                                   "'files':{'/p/c':{},'/p/.env':{}}}"),
              *edit = unit_json(edit_text), *wishes = json_new_array(),
              *assigned = json_new_object();
    json_object *files = json_get(project, "files");
    json_set_text(json_get(files, "/p/c"), "base", yaml);
    json_set_text(json_get(files, "/p/.env"), "base", dotenv);
    wishes_add(wishes, NULL, "shop", "web", edit);
    return rewrite_apply(&(struct rewrite){ project, assigned }, wishes, &(struct error){ 0 }) < 0
               ? NULL
               : json_object_get(files);
}

EACH_ROW(layouts) {
    auto_json *files = rewrite(row->before, "", row->edit);
    assert_string_equal(json_get_text_or(json_get(files, "/p/c"), "edited", "refused"),
                        row->after ? row->after : "refused");
}

// With no `after`, the value must go into the compose file instead.
static const struct {
    const char *name, *before, *value, *after;
} assignments[] = {
    { "the last one counts", "V=1\nexport V=2 # two\n", "3", "V=1\nexport V=3 # two\n" },
    { "not one within another's value", "V=1\nW=\"a\nV=2\"\n", "3", "V=3\nW=\"a\nV=2\"\n" },
    { "a shell reads it as text", "V=1\n", "$(a) b", "V='$(a) b'\n" },
    { "a line end", "V=1\n", "a\\nb", NULL },
    { "a shell would run the value", "V= 1\n", "reboot", NULL },
    { "it is not assigned", "VV=1\n", "2", NULL },
};

EACH_ROW(assignments) {
    auto_free char *edit = xformat("{'env':{'A':'%s'}}", row->value);
    auto_json *files = rewrite(WEB "    environment: [\"A=${V:-0}\"]\n", row->before, edit);
    assert_string_equal(json_get_text(json_get(files, "/p/.env"), "edited"),
                        row->after ?: row->before);
    assert_int_equal(!strstr(json_get_text(json_get(files, "/p/c"), "edited"), "${V"), !row->after);
}

TEST(a_variable_that_steers_compose_is_not_assigned) {
    auto_json *files = rewrite(WEB "    environment: {A: $COMPOSE_FILE}\n", "COMPOSE_FILE=c\n",
                               "{'env':{'A':'d'}}");
    assert_string_equal(json_get_text(json_get(files, "/p/.env"), "edited"), "COMPOSE_FILE=c\n");
}
