#include "cli/config.h"

#include <string.h>
#include <time.h>

#include "base/alloc.h"
#include "base/timestamp.h"
#include "base/units.h"

static int parse_log_level(const char *text, void *field, struct error *err) {
    const char *typed = text_is_any_case(text, "warning") ? "warn" : text;
    return units_parse_choice(typed, WORDS("debug", "info", "warn", "error"), field, err);
}

static int parse_log_format(const char *text, void *field, struct error *err) {
    return units_parse_choice(text, WORDS("text", "json"), field, err);
}

static int parse_format(const char *text, void *field, struct error *err) {
    auto_free char *name = text_lower(xstrdup(text));
    bool is_google =
        text_is_one_of(name, WORDS("google chat", "google_chat", "googlechat", "gchat"));
    return units_parse_choice(is_google ? "google-chat" : name, format_names, field, err);
}

static int parse_topics(const char *text, void *field, struct error *err) {
    static const int bits[] = { TOPIC_APPROVALS, TOPIC_TROUBLE, TOPIC_ROLLBACKS, ~0 };
    auto_strings names = { 0 };
    strings_split(&names, text);
    *(int *)field = 0;
    for (size_t i = 0; i < names.count; i++) {
        int topic;
        if (units_parse_choice(names.items[i], WORDS("approvals", "trouble", "rollbacks", "all"),
                               &topic, err) < 0)
            return -1;
        *(int *)field |= bits[topic];
    }
    return 0;
}

static int parse_size(const char *text, void *field, struct error *err) {
    return units_parse_size(text, field, err);
}

static int parse_workers(const char *text, void *field, struct error *err) {
    return units_parse_count(text, 1, 256, field, err);
}

static int parse_limit(const char *text, void *field, struct error *err) {
    return units_parse_count(text, 1, 500, field, err);
}

static int parse_tail(const char *text, void *field, struct error *err) {
    return units_parse_count(text_is_any_case(text, "all") ? "100000" : text, 0, 100000, field,
                             err);
}

static int parse_many(const char *text, void *field, struct error *err) {
    return units_parse_count(text, 1, 1000000, field, err);
}

static int parse_context(const char *text, void *field, struct error *err) {
    return units_parse_count(text, 0, 100, field, err);
}

// As the docker CLI does, it takes a time with no zone for a local one. The gateway reads the rest.
static int parse_time(const char *text, void *field, struct error *err) {
    for (const char *const *form = WORDS("%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M",
                                         "%Y-%m-%d %H:%M", "%H:%M:%S", "%H:%M");
         *form; form++) {
        struct tm local;
        localtime_r(&(time_t){ time(NULL) }, &local);
        local.tm_sec = 0;
        local.tm_isdst = -1;
        if (!text_is(strptime(text, *form, &local), ""))
            continue;
        struct tm today = local;
        local.tm_mday -= !strchr(*form, 'd') && mktime(&today) > time(NULL);
        return settings_text(timestamp_format(mktime(&local) * NANOSECONDS, false).text, field,
                             err);
    }
    return settings_text(text, field, err);
}

static int parse_group(const char *text, void *field, struct error *err) {
    return units_parse_count(text, 1, INT32_MAX, field, err);
}

static int parse_timeout(const char *text, void *field, struct error *err) {
    if (!text_is(text, "0") && !text_is_any_case(text, "none"))
        return settings_duration(text, field, err);
    *(double *)field = -1;
    return 0;
}

// A bare 30 would be seconds, and is more likely meant as days.
static int parse_lifetime(const char *text, void *field, struct error *err) {
    if (text_is_made_of(text, TEXT_DIGITS "."))
        return error_set(err, ERR_INVALID, "'%.80s' has no unit; write it like 15m, 12h or 30d",
                         text);
    return settings_duration(text, field, err);
}

static int check_patterns(const char *text, struct error *err) {
    if (!strchr(text, '/'))
        return 0;
    return error_set(
        err, ERR_INVALID,
        "patterns match container names, which have no slash; for shop/api write 'shop-api-*'");
}

static int parse_include(const char *text, void *field, struct error *err) {
    return check_patterns(text, err) < 0 ? -1 : settings_list(text, field, err);
}

// An empty list would mean every app, which is the opposite of what a failed substitution meant.
static int parse_apps(const char *text, void *field, struct error *err) {
    size_t before = ((struct strings *)field)->count;
    if (check_patterns(text, err) < 0)
        return -1;
    strings_split(field, text);
    if (((struct strings *)field)->count > before)
        return 0;
    return error_set(err, ERR_INVALID,
                     "it is empty; name a pattern such as 'shop-*', or leave it out");
}

#define DAEMONS (FOR_CONTROLLER | FOR_GATEWAY)
#define PLANNERS (DAEMONS | FOR_DOCTOR)
#define BUILDERS (PLANNERS | FOR_TOOLBOX)
#define RUNNERS (FOR_EXEC | FOR_SHELL)
#define CONTROLS (FOR_START | FOR_STOP)
#define CHANGES (FOR_CHANGES | FOR_DIFF | FOR_UNDO)
#define APPROVALS (FOR_APPROVALS | FOR_APPROVE | FOR_DENY)
#define SETUPS (FOR_CONFIGURE | FOR_ROLLBACK)

#define COPIERS (FOR_SNAPSHOT | FOR_RESTORE | FOR_CLONE)
#define AT(field) offsetof(struct config, field)

const struct setting config_table[] = {
    { "image", "IMAGE", NULL, "Image of a sandbox, instead of the toolbox", policy_parse_image,
      AT(policy.image), BUILDERS },
    { "memory", "SIZE", "1g", "Memory limit of a sandbox", policy_parse_memory, AT(policy.memory),
      PLANNERS },
    { "cpus", "NUMBER", "2", "CPU limit of a sandbox", policy_parse_cpus, AT(policy.cpus),
      PLANNERS },
    { "pids", "COUNT", "1024", "Limit on a sandbox's processes and threads", policy_parse_pids,
      AT(policy.pids), PLANNERS },
    { "toolbox-base", "IMAGE", "debian:trixie-slim",
      "Base of the toolbox, of the Debian or the Alpine family", policy_parse_image,
      AT(policy.toolbox_base), BUILDERS },
    { "vm-base", "IMAGE", "debian:bookworm-slim", "Base of VM images: Debian 12, from any registry",
      policy_parse_image, AT(policy.vm_base), BUILDERS },
    { "compose-image", "IMAGE", NULL,
      "An image with docker-compose, which checks edits of compose files, instead of the one that "
      "is built",
      policy_parse_image, AT(policy.compose_image), FOR_GATEWAY },
    { "compose-base", "IMAGE", "debian:trixie-slim",
      "Base of that built image: Debian 13 or later, from any registry", policy_parse_image,
      AT(policy.compose_base), FOR_GATEWAY },
    { "build-network", "NETWORK", NULL,
      "Docker network for building the toolbox and other images, such as host", settings_text,
      AT(policy.build_network), DAEMONS | FOR_DOCTOR | FOR_TOOLBOX },
    { "allow", "LIST", NULL,
      "What apps may ask for: secrets, cap:NAME, runtime:NAME, host-network, host-reach; and kvm "
      "for virtual machines",
      settings_list, AT(policy.allow), PLANNERS },
    { "kvm-group", "GID", NULL, "The group of /dev/kvm, for a QEMU that does not run as root",
      parse_group, AT(policy.kvm_group), PLANNERS },
    { "include", "GLOBS", NULL, "Names of containers that are apps without a label, such as shop-*",
      parse_include, AT(policy.include), PLANNERS },
    { "debugger", "SWITCH", "on", "on, or off so that no app gets a debugger", settings_switch,
      AT(policy.has_debugger), PLANNERS },
    { "volume-sharing", "HOW", "bind",
      "bind, or volume to mount by name, which can block a volume's removal", policy_parse_sharing,
      AT(policy.share_by_name), PLANNERS },
    { "log-format", "FORMAT", "text", "text or json", parse_log_format, AT(log_format),
      DAEMONS | FOR_TOOLBOX },
    { "log-level", "LEVEL", "info", "debug, info, warn or error", parse_log_level, AT(log_level),
      DAEMONS | FOR_TOOLBOX },
    { "metrics-listen", "ADDRESS", NULL, "Serve /healthz, /readyz and /metrics here, with no key",
      settings_text, AT(metrics_listen), DAEMONS | FOR_HEALTH },
    { "engine-patience", "DURATION", "60s", "Exit when the Engine has been away this long",
      settings_duration, AT(engine_timeout), DAEMONS },

    { "resync", "DURATION", "30s", "Time between listings of all containers", settings_duration,
      AT(controller.resync), FOR_CONTROLLER },
    { "workers", "COUNT", "8", "Apps that are worked on at once", parse_workers,
      AT(controller.workers), FOR_CONTROLLER },
    { "once", NULL, NULL, "Converge, then exit 0, or 1 if an app failed", settings_switch,
      AT(controller.once), FOR_CONTROLLER },
    { "dry-run", NULL, NULL, "Say what would be done, and change nothing", settings_switch,
      AT(controller.dry_run), FOR_CONTROLLER | FOR_CLEAN | FOR_DOCTOR | SETUPS | FOR_UNDO },

    { "listen", "ADDRESS", "127.0.0.1:7420", "Where to serve; port 0 picks a free one",
      settings_text, AT(gateway.listen), FOR_GATEWAY },
    { "keys-file", "FILE", NULL,
      "File of hashed keys, as sidebox key writes it, instead of keys.json in the state folder",
      settings_text, AT(gateway.keys_file), FOR_GATEWAY | FOR_KEYS | FOR_BACKUP },
    { "audit-log", "FILE", NULL,
      "File for JSON lines about every call, instead of audit.log in the state folder",
      settings_text, AT(gateway.audit_log), FOR_GATEWAY },
    { "audit-keep", "DURATION", "90d", "How long a rotated audit log is kept", parse_lifetime,
      AT(gateway.audit_keep), FOR_GATEWAY },
    { "audit-share", "SIZE", "100m", "How much one key's calls may add to the audit log in a day",
      parse_size, AT(gateway.audit_share), FOR_GATEWAY },
    { "state-dir", "FOLDER", NULL,
      "Where keys, changes, activity and approvals are kept, instead of /var/lib/sidebox for root "
      "and $XDG_STATE_HOME/sidebox for others",
      settings_text, AT(gateway.state_dir), FOR_GATEWAY | FOR_KEYS | FOR_BACKUP },
    { "keep", "DURATION", "7d", "How long history, changes, snapshots, jobs and activity are kept",
      settings_duration, AT(gateway.keep), FOR_GATEWAY },
    { "keep-size", "SIZE", "1g", "How much is kept of changes, in all", parse_size,
      AT(gateway.keep_size), FOR_GATEWAY },
    { "snapshot-size", "SIZE", "20g", "How much all snapshots may take", parse_size,
      AT(gateway.snapshot_size), FOR_GATEWAY },
    { "undo", "MODE", "on", "on or off, for apps with no label sandbox.undo; or required, for all",
      policy_parse_undo, AT(policy.undo), FOR_GATEWAY },
    { "approval-expiry", "DURATION", "15m", "How long a call waits for approval", settings_duration,
      AT(gateway.approval_expiry), FOR_GATEWAY },
    { "notify-url", "URL", NULL, "A webhook, such as a chat's, which is sent notices",
      settings_text, AT(gateway.notify.url), FOR_GATEWAY },
    { "notify-on", "LIST", "approvals", "Of what: approvals, trouble and rollbacks; or all",
      parse_topics, AT(gateway.notify.topics), FOR_GATEWAY },
    { "notify-format", "FORMAT", "auto",
      "slack, discord, teams, google-chat, telegram, mattermost, ntfy, gotify or json; auto goes "
      "by the URL",
      parse_format, AT(gateway.notify.format), FOR_GATEWAY },
    { "console", "SWITCH", "on", "on, or off so that no web page is served", settings_switch,
      AT(gateway.has_console), FOR_GATEWAY },
    { "tls-cert", "FILE", NULL, "Serve HTTPS with this PEM certificate", settings_text,
      AT(gateway.tls_cert), FOR_GATEWAY },
    { "tls-key", "FILE", NULL, "The certificate's PEM key", settings_text, AT(gateway.tls_key),
      FOR_GATEWAY },
    { "allowed-origins", "LIST", NULL, "Origins from which browsers may call", settings_list,
      AT(gateway.allowed_origins), FOR_GATEWAY },
    { "allowed-hosts", "LIST", NULL,
      "Host names to accept besides loopback; with none, a listener beyond loopback accepts any",
      settings_list, AT(gateway.allowed_hosts), FOR_GATEWAY },
    { "peers", "LIST", NULL, "Other gateways: URLs, or dns://NAME:PORT for every address of a name",
      settings_list, AT(gateway.peers), FOR_GATEWAY },
    { "node", "NAME", NULL, "This host's name among its peers, instead of the Engine's",
      settings_text, AT(gateway.node), FOR_GATEWAY },
    { "rescue-idle", "DURATION", "15m",
      "A rescue container exits after this long with no job or call", settings_duration,
      AT(policy.rescue_idle), FOR_GATEWAY },
    { "debugger-idle", "DURATION", "15m", "The same for a debugger", settings_duration,
      AT(policy.debugger_idle), FOR_GATEWAY },

    { "scope", "SCOPE", NULL, "read, write, operate, deploy or admin; required", settings_text,
      AT(scope), FOR_KEY_CREATE },
    { "apps", "GLOBS", NULL,
      "Container names that the key reaches, such as shop-*; without it all apps, but a deploy key "
      "needs it",
      parse_apps, AT(apps), FOR_KEY_CREATE },
    { "approval", NULL, NULL, "Make its changing calls wait until an admin approves them",
      settings_switch, AT(approval), FOR_KEY_CREATE },
    { "expires", "DURATION", NULL, "How long the key lasts, such as 30d", parse_lifetime,
      AT(expires), FOR_KEY_CREATE },

    { "keep-jobs", NULL, NULL, "Let its background jobs go on", settings_switch, AT(keep_jobs),
      FOR_KEY_REVOKE },

    { "url", "URL", "http://127.0.0.1:7420", "Where the gateway is", settings_text, AT(url),
      FOR_CLIENTS | FOR_KEYS },
    { "url", "URL", NULL,
      "The daemon to ask, instead of --metrics-listen or else the gateway's usual address",
      settings_text, AT(url), FOR_HEALTH },
    { "tls-ca", "FILE", NULL,
      "PEM certificates by which to trust a gateway, instead of the system's", settings_text,
      AT(gateway.tls_ca), FOR_CLIENTS | FOR_KEYS | FOR_GATEWAY | FOR_HEALTH },
    { "json", NULL, NULL, "Print JSON", settings_switch, AT(json),
      FOR_STATUS | FOR_DIAGNOSE | FOR_HISTORY | FOR_LOGS | FOR_INSPECT | FOR_TOP | FOR_PROBE |
          FOR_LS | CONTROLS | SETUPS | CHANGES | APPROVALS | FOR_KEY_LIST | COPIERS |
          FOR_LIST_COPIES | FOR_REMOVE_COPY | FOR_JOBS | FOR_RESET },
    { "json", NULL, NULL, "Print a line of JSON for each call, with its input and output",
      settings_switch, AT(json), FOR_ACTIVITY },
    { "no-trunc", NULL, NULL, "Do not shorten commands", settings_switch, AT(no_trunc),
      FOR_JOBS | FOR_ACTIVITY },
    { "project", "NAME", NULL, "A compose project or Swarm stack, instead of one app",
      settings_text, AT(project),
      FOR_DIAGNOSE | FOR_HISTORY | FOR_LOGS | FOR_INSPECT | FOR_SNAPSHOT | FOR_CLONE |
          FOR_LIST_COPIES,
      'p' },
    { "since", "TIME", NULL,
      "Only what is newer: a duration such as 10m, or a time such as 14:30 or 2026-01-31T14:30:00Z",
      parse_time, AT(since), FOR_HISTORY | FOR_LOGS | FOR_ACTIVITY | FOR_CHANGES | FOR_UNDO },
    { "until", "TIME", NULL, "Only what is older, likewise", parse_time, AT(until),
      FOR_LOGS | FOR_ACTIVITY | FOR_CHANGES | FOR_UNDO, .is_flag_only = true },
    { "key", "NAME", NULL, "Only what this key did", settings_text, AT(key),
      FOR_ACTIVITY | FOR_CHANGES, .is_flag_only = true },
    { "key", "NAME", NULL, "With --since, undo all that this key changed, instead of one change",
      settings_text, AT(key), FOR_UNDO, .is_flag_only = true },
    { "yes", NULL, NULL, "With --key, do not ask", settings_switch, AT(yes), FOR_UNDO, 'y',
      .is_flag_only = true },
    { "app", "APP", NULL, "Only on this app", settings_text, AT(app), FOR_ACTIVITY | FOR_UNDO,
      .is_flag_only = true },
    { "outcome", "OUTCOME", NULL,
      "Only calls that are failed, running or changed; or that ended so, such as denied",
      settings_text, AT(outcome), FOR_ACTIVITY, .is_flag_only = true },
    { "limit", "COUNT", NULL, "The most calls to list, instead of 100, or all with --since",
      parse_many, AT(limit), FOR_ACTIVITY, 'n' },
    { "limit", "COUNT", "20", "The most finished jobs to list", parse_limit, AT(limit), FOR_JOBS,
      'n' },
    { "exit-code", NULL, NULL,
      "Exit with 1 if something is broken, and with 3 if that cannot be told", settings_switch,
      AT(exit_code), FOR_DIAGNOSE },
    { "since", "TIME", NULL, "Also show trouble that has ended, since a duration or a time",
      parse_time, AT(since), FOR_DIAGNOSE },
    { "passive", NULL, NULL, "Send an app no request but its sandbox.check", settings_switch,
      AT(passive), FOR_DIAGNOSE },
    { "limit", "COUNT", "100", "The most events to list, up to 500", parse_limit, AT(limit),
      FOR_HISTORY, 'n' },
    { "tail", "COUNT", "all", "How many lines, from the end; all is 100000", parse_tail, AT(tail),
      FOR_LOGS, 'n' },
    { "contains", "TEXT", NULL, "Only lines, or whole stack traces, with this text, in any case",
      settings_text, AT(contains), FOR_LOGS, 0, true },
    { "grep", "PATTERN", NULL, "The same for a regular expression", settings_text, AT(grep),
      FOR_LOGS, 'g', true, true },
    { "context", "COUNT", NULL, "Also this many lines or stack traces around each match",
      parse_context, AT(context), FOR_LOGS, 'C', .is_flag_only = true },
    { "follow", NULL, NULL, "Go on printing new lines", settings_switch, AT(follow), FOR_LOGS, 'f',
      .is_flag_only = true },
    { "timestamps", NULL, NULL, "Begin each line with its time", settings_switch, AT(timestamps),
      FOR_LOGS, 't' },
    { "previous", NULL, NULL, "The last lines of the container that this one replaced",
      settings_switch, AT(previous), FOR_LOGS },
    { "ca-file", "PATH", NULL, "A PEM file of the app's, with the authority to trust",
      settings_text, AT(ca_file), FOR_PROBE },
    { "timeout", "DURATION", NULL, "For all stages together, instead of 5s", settings_duration,
      AT(timeout), FOR_PROBE },
    { "check", "TARGET", NULL, "A URL or host:port, as the app sees it, that shows it to be ready",
      settings_text, AT(check), FOR_START | SETUPS },
    { "image", "IMAGE", NULL, "Another tag or digest of its image, or one that it has run",
      settings_text, AT(setup.image), FOR_CONFIGURE, 0, true, true },
    { "env", "NAME=VALUE", NULL, "Set a variable; NAME alone passes yours on. May be repeated",
      settings_repeated, AT(env), FOR_CONFIGURE, 'e', true, true },
    { "unset-env", "NAMES", NULL, "Variables to remove", settings_repeated, AT(setup.unset_env),
      FOR_CONFIGURE, 0, true, true },
    { "memory", "SIZE", NULL, "The app's memory limit", settings_text, AT(setup.memory),
      FOR_CONFIGURE, 'm', true, true },
    { "cpus", "NUMBER", NULL, "The app's CPU limit", settings_text, AT(setup.cpus), FOR_CONFIGURE,
      0, true, true },
    { "pids", "COUNT", NULL, "The limit on the app's processes and threads", settings_text,
      AT(setup.pids), FOR_CONFIGURE, 0, true, true },
    { "shm-size", "SIZE", NULL, "The size of its /dev/shm", settings_text, AT(setup.shm_size),
      FOR_CONFIGURE, 0, true, true },
    { "open-files", "COUNT", NULL, "The limit on the open files of each of its processes",
      settings_text, AT(setup.open_files), FOR_CONFIGURE, 0, true, true },
    { "command", "WORDS", NULL, "Its command, split as compose does; no shell reads it",
      settings_text, AT(setup.command), FOR_CONFIGURE, 0, true, true },
    { "health-cmd", "COMMAND", NULL, "A shell command that checks its health", settings_text,
      AT(setup.health_cmd), FOR_CONFIGURE, 0, true, true },
    { "health-interval", "DURATION", NULL, "The time between health checks", settings_text,
      AT(setup.health_interval), FOR_CONFIGURE, 0, true, true },
    { "health-timeout", "DURATION", NULL, "The time limit of one health check", settings_text,
      AT(setup.health_timeout), FOR_CONFIGURE, 0, true, true },
    { "health-retries", "COUNT", NULL, "How many must fail before it is unhealthy", settings_text,
      AT(setup.health_retries), FOR_CONFIGURE, 0, true, true },
    { "health-start-period", "DURATION", NULL, "How long after a start failures do not count",
      settings_text, AT(setup.health_start_period), FOR_CONFIGURE, 0, true, true },
    { "no-healthcheck", NULL, NULL, "Switch its health check off", settings_switch,
      AT(setup.no_healthcheck), FOR_CONFIGURE, 0, true, true },
    { "volume", "NAME:PATH", NULL,
      "Mount a volume there, or move one of its mounts. May be repeated", settings_repeated,
      AT(setup.volumes), FOR_CONFIGURE, 'v', true, true },
    { "network", "NAME", NULL, "A network to join. May be repeated", settings_repeated,
      AT(setup.networks), FOR_CONFIGURE, 0, true, true },
    { "revision", "NUMBER", NULL, "Go back to this revision of its history, or to previous",
      settings_text, AT(setup.revision), SETUPS, 0, true, true },
    { "no-save", NULL, NULL, "Leave the compose file as it is", settings_switch, AT(setup.no_save),
      SETUPS, 0, true, true },
    { "snapshot", "WHAT", NULL,
      "What to snapshot first: app, project or none. Without it, app if the image changes",
      settings_text, AT(setup.snapshot), SETUPS, 0, true, true },
    { "rehearse", NULL, NULL, "Try the change on a clone, and go on only if that becomes ready",
      settings_switch, AT(setup.rehearse), SETUPS, 0, true, true },
    { "skip", "PATH", NULL, "A mount to leave out of the copy. May be repeated", settings_repeated,
      AT(skip), COPIERS | SETUPS | FOR_UNDO, 0, true, true },
    { "max-pause", "DURATION", NULL, "Fail rather than pause the apps for longer, instead of 10s",
      settings_duration, AT(max_pause), FOR_SNAPSHOT | FOR_CLONE },
    { "lifetime", "DURATION", NULL, "When the clone is removed, instead of after 1h",
      parse_lifetime, AT(lifetime), FOR_CLONE },
    { "snapshots", NULL, NULL, "Remove the snapshots too, without asking", settings_switch,
      AT(snapshots), FOR_CLEAN, 0, true },
    { "undo-on-failure", "IDS", NULL,
      "Changes to undo, before a second try, if the app does not become ready", settings_list,
      AT(undo_on_failure), FOR_START },
    { "force", NULL, NULL, "Overwrite what was written since the change", settings_switch,
      AT(force), FOR_UNDO, 'f', true },
    { "path", "PATH", NULL, "Put back only this file or folder. May be repeated", settings_repeated,
      AT(paths), FOR_UNDO, 0, true },
    { "except", "ID", NULL, "With --key: leave this change in force. May be repeated",
      settings_repeated, AT(except), FOR_UNDO, 0, true },
    { "irreversible", NULL, NULL, "Allow writes that cannot be undone", settings_switch,
      AT(irreversible), RUNNERS | FOR_CP | FOR_UNDO | SETUPS, 0, true },
    { "for", "DURATION", NULL, "Also let that key go on unasked on that app, such as for 15m",
      parse_lifetime, AT(grant), FOR_APPROVE },
    { "message", "TEXT", NULL, "For the agent to read", settings_text, AT(message),
      FOR_APPROVE | FOR_DENY, 'm', true },
    { "wait", "DURATION", NULL,
      "How long to wait until the app is ready, instead of 30s or what its health check needs",
      settings_duration, AT(wait), FOR_START | SETUPS },
    { "user", "USER", NULL,
      "root, app for the app's own user, or uid[:gid]; with --in app also a name", settings_text,
      AT(user), RUNNERS, 'u' },
    { "workdir", "FOLDER", NULL, "Working directory, instead of /sandbox", settings_text,
      AT(workdir), RUNNERS, 'w', true },
    { "env", "NAME=VALUE", NULL, "Set a variable; NAME alone passes yours on. May be repeated",
      settings_repeated, AT(env), RUNNERS, 'e', true },
    { "timeout", "DURATION", NULL,
      "Time limit, or none. Without it: sandbox.timeout, or none for a shell, a terminal or "
      "--detach",
      parse_timeout, AT(timeout), RUNNERS },
    { "interactive", NULL, NULL, "Pass stdin on even if it is a terminal", settings_switch,
      AT(interactive), FOR_EXEC, 'i' },
    { "detach", NULL, NULL, "Leave the command running, and print its job's ID", settings_switch,
      AT(detach), FOR_EXEC, 'd', .is_flag_only = true },
    { "tty", NULL, NULL, "Run the command on a terminal", settings_switch, AT(tty), FOR_EXEC, 't' },
    { "rescue", NULL, NULL, "Use the rescue container, for an app that is down", settings_switch,
      AT(rescue), RUNNERS | FOR_CP | FOR_UNDO | FOR_RESET },
    { "in", "PLACE", NULL, "sandbox, or with an operate key app or debugger", settings_text, AT(in),
      RUNNERS | FOR_CP | FOR_LS | FOR_CAT | FOR_RESET },
    { "reason", "TEXT", NULL, "Why, for the audit log", settings_text, AT(reason),
      RUNNERS | CONTROLS | SETUPS | FOR_CP | FOR_UNDO | FOR_FORWARD | COPIERS | FOR_REMOVE_COPY |
          FOR_KILL | FOR_RESET },

    { "quiet", NULL, NULL, "Show no progress bar", settings_switch, AT(quiet),
      FOR_CP | COPIERS | SETUPS, 'q' },
    { "vm", NULL, NULL,
      "Build the VM image too, with the toolbox or --image as its guest, and print its name",
      settings_switch, AT(vm), FOR_TOOLBOX },
    { "rebuild", NULL, NULL, "Build it again, without the cache, for newer packages",
      settings_switch, AT(rebuild), FOR_TOOLBOX },
    { 0 },
};

void config_free(struct config *config) {
    settings_free(config_table, config);
    free(config->policy.image);
    free(config->policy.toolbox_base);
    free(config->policy.vm_base);
    free(config->policy.compose_image);
    free(config->policy.compose_base);
    strings_free(&config->policy.include);
    strings_free(&config->apps);
    free(config->since);
    free(config->until);
}
