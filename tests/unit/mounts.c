#include "reconcile/plan/mounts.h"
#include "tests/unit/unit.h"

#define BIND(source, path) \
    "{'Type':'bind','RW':true,'Source':'" source "','Destination':'" path "'}"
#define VOLUME(name, driver, path)                                   \
    "{'Type':'volume','RW':true,'Name':'" name "','Driver':'" driver \
    "','Source':'/engine/volumes/" name "','Destination':'" path "'}"

// `placed` has, for each mount, its path in the sandbox, ":ro" and "@volume";
// or "-" if it is withheld.
static const struct {
    const char *name, *mounts, *placed;
    struct spec spec;
    bool by_name;
    enum role role;
} plans[] = {
    { "a volume and a bind", VOLUME("v", "local", "/data") "," BIND("/srv/a", "/etc/a.conf"),
      "/data /etc/a.conf" },
    { "read-only stays so", "{'Type':'bind','Source':'/srv','Destination':'/a'}", "/a:ro" },
    { "volumes=ro", BIND("/srv", "/a"), "/a:ro", { .volumes = VOLUMES_RO } },
    { "volumes=none", BIND("/srv", "/a"), "-", { .volumes = VOLUMES_NONE } },
    { "the socket", BIND("/var/run/docker.sock", "/a"), "-" },
    { "the socket in use, by any name", BIND("/home/me/engine", "/a"), "-" },
    { "a folder above the socket", BIND("/var/run", "/a") "," BIND("/home", "/b"), "- -" },
    { "the root", BIND("/", "/host"), "-" },
    { "a path with dots", BIND("/srv/../proc/1", "/a"), "-" },
    { "below the data root", BIND("/engine/containers", "/a"), "-" },
    { "a name that only begins alike", BIND("/devices", "/a") "," BIND("/engine2", "/b"), "/a /b" },
    { "a volume is judged by its device", VOLUME("sly", "local", "/a"), "-" },
    { "secrets", BIND("/srv/key", "/run/secrets/key"), "-" },
    { "secrets, when allowed",
      BIND("/srv/key", "/run/secrets/key"),
      "/run/secrets/key",
      { .secrets = true } },
    { "a bind inside a writable bind", BIND("/srv", "/a") "," BIND("/srv/inner", "/b"),
      "/a /a/inner" },
    { "one whose source another mount hides",
      BIND("/srv", "/a") "," BIND("/sys", "/a/inner") "," BIND("/srv/inner", "/b"), "/a - -" },
    { "under a cover", BIND("/srv", "/a") "," BIND("/sys", "/a/b") "," BIND("/x", "/a/b/c"),
      "/a - -" },
    { "the same bind twice", BIND("/srv", "/a") "," BIND("/srv", "/b"), "/a /b" },
    { "another driver", VOLUME("v", "nfs", "/a"), "-" },
    { "another driver, by name", VOLUME("v", "nfs", "/a"), "/a@v", .by_name = true },
    { "a subpath", VOLUME("v", "local", "/part"), "-" },
    { "a tmpfs", "{'Type':'tmpfs','Destination':'/a'}", "-" },
    { "over the toolbox", BIND("/a", "/bin") "," BIND("/b", "/etc") "," BIND("/c", "/etc/app"),
      "/mnt/app/bin /mnt/app/etc /mnt/app/etc/app" },
    { "below a usual link", BIND("/a", "/var/run/db") "," BIND("/b", "/var/run/db/x"),
      "/run/db /run/db/x" },
    { "over the working directory", BIND("/a", "/sandbox"), "/mnt/app/sandbox" },
    { "beside the toolbox", BIND("/a", "/usr/share/nginx") "," BIND("/b", "/var/lib/db"),
      "/usr/share/nginx /var/lib/db" },
    { "the app's own hosts file", BIND("/a", "/etc/hosts"), "/etc/hosts:ro" },
    { "rescue gets plain volumes", VOLUME("v", "local", "/a") "," VOLUME("ram", "local", "/b"),
      "/a -", .role = ROLE_RESCUE },
};

EACH_ROW(plans) {
    auto_free char *text = xformat("{'Mounts':[%s],'HostConfig':{'Mounts':[{'Target':'/"
                                   "part','VolumeOptions':{'Subpath':'x'}}]}}",
                                   row->mounts);
    auto_json *app = unit_json(text);
    auto_json *volumes =
        unit_json("{'sly':{'Options':{'device':'/sys'}},'ram':{'Options':{'device':'tmpfs'}}}");
    struct mounts mounts;
    mounts_plan(&mounts, &(struct mount_facts){
                             app, json_get(json_get(app, "HostConfig"), "Mounts"), false, volumes,
                             "/engine", "/home/me/engine", &row->spec, row->by_name, row->role });
    auto_buf placed = { 0 };
    for (const struct mount *mount = mounts.items; mount < mounts.items + mounts.count; mount++) {
        assert_int_equal(mount->reason == NULL, text_is(mount->target, mount->path));
        buf_join(&placed, " ", mount->target ? mount->target : "-");
        buf_format(&placed, "%s%s%s", mount->target && mount->read_only ? ":ro" : "",
                   mount->volume ? "@" : "", mount->volume ? mount->volume : "");
    }
    assert_string_equal(placed.data, row->placed);
    mounts_free(&mounts);
}
