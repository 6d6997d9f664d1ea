#include "reconcile/plan/labels.h"
#include "docker/registry_auth.h"
#include "reconcile/plan/account.h"
#include "tests/unit/unit.h"

static const struct {
    const char *labels;
    bool opts_in;
} opt_ins[] = {
    { "{'sandbox.enabled':'true'}", true },
    { "{'sandbox.enabled':' \\'YES\\' \\r\\n'}", true },
    { "{'\\ufeffSANDBOX.Enabled ':'1'}", true },
    { "{'sandbox.enabled: on':''}", true },
    { "{'\\'sandbox.enabled':'true\\''}", true },
    { "{'sandbox.enabled':'“true”'}", true },
    { "{'sandbox.enabled':'false'}", false },
    { "{'sandbox.enabled':''}", false },
    { "{'sandbox.enabled':'maybe'}", false },
    { "{'sandbox.enabled':'true','Sandbox.enabled':'no'}", false },
    { "{'sandbox.enabled':'true','com.docker.compose.oneoff':'True'}", false },
    { "{'my.sandbox.enabled':'true'}", false },
};

EACH_ROW(opt_ins) {
    auto_json *labels = unit_json(row->labels);
    assert_int_equal(labels_opt_in(labels, false), row->opts_in);
}

// `outcome` is part of the spec as describe() writes it, or of the error.
static const struct {
    const char *labels, *outcome;
} specs[] = {
    { "{}",
      "image=toolbox memory=1024 cpus=2 pids=1024 volumes=rw network=app user=0:0 timeout=300 " },
    { "{'sandbox.image':' team/tools:1.2 '}", "image=team/tools:1.2 " },
    { "{'sandbox.image':'a/../../x'}", "sandbox.image: 'a/../../x' is not an image name" },
    { "{'sandbox.memory':'1.5GB'}", "memory=1536 " },
    { "{'sandbox.memory':''}", "memory=1024 " },
    { "{'sandbox.memory':'512'}", "write it like 512m" },
    { "{'sandbox.memory':'-1'}", "is not a size" },
    { "{'sandbox.memory':'1g','sandbox.Memory':'2g'}", "set twice" },
    { "{'sandbox.cpus':'.5'}", "cpus=0.5 " },
    { "{'sandbox.cpus':'0,5'}", "such as 0.5" },
    { "{'sandbox.cpus':'nan'}", "is not a number" },
    { "{'sandbox.pids':'64'}", "pids=64 " },
    { "{'sandbox.pids':'0'}", "from 16" },
    { "{'sandbox.volumes':'RO'}", "volumes=ro " },
    { "{'sandbox.volumes':'all'}", "write rw, ro or none" },
    { "{'sandbox.network':'None'}", "network=none " },
    { "{'sandbox.network':'host'}", "write app or none" },
    { "{'sandbox.user':'1000'}", "user=1000:1000 " },
    { "{'sandbox.user':'App'}", "user=app " },
    { "{'sandbox.user':'www-data'}", "is not a user" },
    { "{'sandbox.timeout':'1h30m'}", "timeout=5400 " },
    { "{'sandbox.timeout':'0'}", "above zero" },
    { "{'sandbox.env.b':'2','SANDBOX.ENV.Ab':'x=y'}", "env=Ab=x=y,b=2 " },
    { "{'sandbox.env.':'1'}", "sandbox.env.API_URL" },
    { "{'sandbox.volume':'ro'}", "did you mean sandbox.volumes?" },
    { "{'sandbox.profil':'locked'}", "did you mean sandbox.profile?" },
    { "{'Sidebox.Profile':'locked'}", "did you mean sandbox.profile?" },
    { "{'sandbox_network':'none'}", "did you mean sandbox.network?" },
    { "{'sandbox.readonly':'true'}", "did you mean sandbox.volumes?" },
    { "{'sandbox.mode':'locked'}", "did you mean sandbox.profile?" },
    { "{'sandbox.memroy':'1m','traefik.network':'none'}", "memory=1024 " },
    { "{'sandbox.profile':'locked'}", "volumes=ro network=none user=65534:65534 " },
    { "{'sandbox.profile':'locked','sandbox.volumes':'none'}", "volumes=none " },
    { "{'sandbox.profile':'locked','sandbox.volumes':'rw'}", "sandbox.volumes=rw conflicts" },
    { "{'sandbox.profile':'locked','sandbox.network':'app'}", "sandbox.network=app conflicts" },
    { "{'sandbox.profile':'locked','sandbox.cap-add':'SYS_PTRACE'}", "conflicts" },
    { "{'sandbox.profile':'locked','sandbox.user':'app'}", "sandbox.user=app conflicts" },
    { "{'sandbox.profile':'locked','sandbox.secrets':'on'}", "sandbox.secrets=on conflicts" },
    { "{'sandbox.profile':'locked','sandbox.secrets':'off'}", "user=65534:65534 " },
    { "{'sandbox.cap-add':'cap_sys_ptrace, SYS_PTRACE'}", "caps=1" },
    { "{'sandbox.cap-add':'SYS_ADMIN'}", "--allow cap:SYS_ADMIN" },
    { "{'sandbox.cap-add':'ALL'}", "is not a capability" },
    { "{'sandbox.secrets':'yes'}", "--allow secrets" },
    { "{'sandbox.runtime':'runsc'}", "needs sandbox.network=none" },
    { "{'sandbox.runtime':'kata','sandbox.network':'none'}", "--allow runtime:kata" },
    { "{'sandbox.isolation':'\\'VM\\' ','sandbox.disk':'2 GB'}", "vm=2048" },
    { "{'sandbox.isolation':'vm','sandbox.profile':'locked'}", "vm=4096" },
    { "{'sandbox.isolation':'qemu'}", "write container or vm" },
    { "{'sandbox.isolaton':'vm'}", "did you mean sandbox.isolation?" },
    { "{'sandbox.check':' \\'localhost:80\\'\\r\\n'}", "check=localhost:80 " },
    { "{'sandbox.check':'None'}", "check=none " },
    { "{'sandbox.undo-skip':'/backups/, \\'/data/my cache\\'\\n'}",
      "skip=/backups,/data/my cache " },
    { "{'sandbox.undo-skip':'backups'}", "is not an absolute path" },
    { "{'sandbox.undo-skip':'/data/*.log'}", "is not an absolute path" },
    { "{'sandbox.vm':'true'}", "did you mean sandbox.isolation?" },
    { "{'sandbox.isolation':'vm','sandbox.disk':'4'}", "not between 32m and 1024g" },
    { "{'sandbox.isolation':'vm','sandbox.memory':'256m'}", "needs 384m of memory" },
    { "{'sandbox.isolation':'vm','sandbox.runtime':'runsc'}", "conflicts with sandbox.isolation" },
};

static char *describe(const struct spec *spec) {
    auto_buf env = { 0 };
    for (size_t i = 0; i < spec->env.count; i++)
        buf_join(&env, ",", spec->env.items[i]);
    auto_buf skipped = { 0 };
    for (size_t i = 0; i < spec->undo_skip.count; i++)
        buf_join(&skipped, ",", spec->undo_skip.items[i]);
    return xformat("image=%s memory=%d cpus=%g pids=%d volumes=%s network=%s user=%s timeout=%g "
                   "env=%s caps=%zu check=%s skip=%s vm=%d",
                   spec->image ? spec->image : "toolbox", (int)(spec->memory >> 20), spec->cpus,
                   (int)spec->pids, volumes_names[spec->volumes], spec->no_network ? "none" : "app",
                   spec->user, spec->timeout, buf_text(&env), spec->capabilities.count,
                   spec->check ? spec->check : "none", buf_text(&skipped),
                   spec->is_vm ? (int)(spec->disk >> 20) : 0);
}

EACH_ROW(specs) {
    struct policy policy = { .memory = 1 << 30, .cpus = 2, .pids = 1024 };
    struct spec spec;
    struct error err;
    strings_split(&policy.allow, "CAP:sys_ptrace, runtime:runsc");
    assert_int_equal(policy_check_allow(&policy, &err), 0);
    auto_json *labels = unit_json(row->labels);
    auto_free char *outcome =
        labels_parse(labels, &policy, &spec, &err) == 0 ? describe(&spec) : xstrdup(err.text);
    assert_contains(outcome, row->outcome);
    spec_free(&spec);
    strings_free(&policy.allow);
}

TEST(a_new_label_fails_closed) {
    const struct label label = { "new" };
    struct policy policy = { 0 };
    struct error err;
    assert_int_equal(label_check(&label, "on", &(struct spec){ 0 }, &policy, &err), -1);
    assert_contains(err.text, "--allow new");
    strings_add(&policy.allow, "new");
    assert_int_equal(label_check(&label, "on", &(struct spec){ 0 }, &policy, &err), 0);
    assert_int_equal(label_check(&label, "on", &(struct spec){ .locked = true }, &policy, &err),
                     -1);
    assert_contains(err.text, "conflicts with sandbox.profile=locked");
    strings_free(&policy.allow);
}

static const struct {
    const char *labels, *advice;
} typos[] = {
    { "{'sandbox.enable':'true'}", "did you mean sandbox.enabled?" },
    { "{'sandbox.enabled':'ture'}", "write true or false" },
    { "{'sandbox.enabled':'1','sandbox.mem':'1g'}", "did you mean sandbox.memory?" },
    { "{'sandbox.enabled':'1','sandbox.cap_add':'x'}", "did you mean sandbox.cap-add?" },
    { "{'sandbox.owner':'another tool'}", NULL },
    { "{'sandbox.enabled':'1','sandbox.env.A':'b'}", NULL },
};

EACH_ROW(typos) {
    auto_json *labels = unit_json(row->labels);
    auto_free char *advice = labels_find_typos(labels);
    if (row->advice)
        assert_contains(advice, row->advice);
    else
        assert_null(advice);
}

static const char *const users[][2] = {
    { "", "0:0 9 27 /" },    { "web", "33:44 51 9 27 /srv" },    { "33", "33:44 51 9 27 /srv" },
    { "77", "77:0 9 27 /" }, { "web:staff", "33:50 9 27 /srv" }, { "5:6", "5:6 9 27 /" },
    { "nobody", NULL },
};

EACH_ROW(users) {
    struct app_user user;
    struct error err;
    auto_json *app = unit_json("{'HostConfig':{'GroupAdd':['9','video']}}");
    json_set_text(json_set_object(app, "Config"), "User", (*row)[0]);
    int result = account_resolve(app, "# x\r\nweb:x:33:44::/srv:/bin/sh\r\n",
                                 "staff:x:50:webb\nvideo:x:27:\nssl:x:51:a,web", &user, &err);
    auto_free char *numbers = result == 0 ? account_format(user.account) : NULL;
    for (size_t i = 0; numbers && i < user.group_count; i++)
        xreplace(&numbers, xformat("%s %u", numbers, user.groups[i]));
    if (numbers)
        xreplace(&numbers, xformat("%s %s", numbers, user.home));
    assert_true(numbers ? text_is(numbers, (*row)[1]) : !(*row)[1]);
}

static const char *const logins[][2] = {
    { "alpine", "hub" },
    { "team/tools:1", "hub" },
    { "registry.example:5000/tools", "own" },
    { "registry.example/tools", NULL },
};

EACH_ROW(logins) {
    auto_json *config =
        unit_json("{'auths':{'https://index.docker.io/v1/"
                  "':{'auth':'aHViOnB3'},'registry.example:5000':{'username':'own'}}}");
    auto_json *login = registry_auth_find(config, (*row)[0]);
    assert_true(login ? text_is(json_get_text(login, "username"), (*row)[1]) : !(*row)[1]);
}
