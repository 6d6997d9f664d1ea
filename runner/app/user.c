#include "runner/app/user.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { LONGEST_NAME = 256 };

static bool is_number(const char *text) {
    return *text && !text[strspn(text, "0123456789")] && strtoull(text, NULL, 10) <= INT32_MAX;
}

static int find_group(const char *name, gid_t *gid, struct problem *problem) {
    const struct group *group = is_number(name) ? NULL : getgrnam(name);
    if (!group && !is_number(name))
        return problem_set(problem, PROBLEM_INVALID,
                           "the app's /etc/group has no group '%.80s'; give its number", name);
    *gid = group ? group->gr_gid : (gid_t)strtoul(name, NULL, 10);
    return 0;
}

static int add_groups(struct user *user, struct wire_view request, struct problem *problem) {
    wire_each (given, request, TAG_GROUP) {
        char name[LONGEST_NAME];
        snprintf(name, sizeof name, "%.*s", (int)given.length, given.data);
        if (user->group_count < USER_MAX_GROUPS &&
            find_group(name, &user->groups[user->group_count++], problem) < 0)
            return -1;
    }
    return 0;
}

int user_find(struct user *user, struct wire_view request, struct problem *problem) {
    struct wire_view given = wire_get(request, TAG_USER);
    char text[LONGEST_NAME], *group = text;
    snprintf(text, sizeof text, "%.*s", (int)given.length, given.data ? given.data : "");
    const char *typed = strsep(&group, ":");
    // An image need not have a passwd file.
    const char *name = !*typed || strcmp(typed, "root") == 0 ? "0" : typed;
    uid_t uid = is_number(name) ? (uid_t)strtoul(name, NULL, 10) : 0;
    const struct passwd *account = is_number(name) ? getpwuid(uid) : getpwnam(name);
    if (!account && !is_number(name))
        return problem_set(
            problem, PROBLEM_INVALID,
            "the app's /etc/passwd has no user '%.80s'; give a name from it, or uid[:gid]", name);

    *user = (struct user){ account ? account->pw_uid : uid, account ? account->pw_gid : 0,
                           .group_count = 1 };
    snprintf(user->home, sizeof user->home, "%s", account ? account->pw_dir : "/");
    if (group && *group && find_group(group, &user->gid, problem) < 0)
        return -1;
    user->groups[0] = user->gid;
    // Naming a group leaves out those that the user is a member of.
    int count = USER_MAX_GROUPS;
    if (account && !(group && *group) &&
        getgrouplist(account->pw_name, user->gid, user->groups, &count) > 0)
        user->group_count = count;
    return add_groups(user, request, problem);
}

int user_become(const struct user *user, struct wire_view request) {
    // Until the exec we hold descriptors of the debugger's, which the app must not get by ptrace.
    prctl(PR_SET_DUMPABLE, 0);
    uint64_t kept = (uint64_t)wire_number(request, TAG_CAPABILITIES);
    for (int bit = 0; bit < 64; bit++)
        if (!(kept >> bit & 1) && prctl(PR_CAPBSET_DROP, bit, 0, 0, 0) < 0 && errno != EINVAL)
            return -1;
    if (wire_number(request, TAG_NO_NEW_PRIVILEGES) && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -1;
    return setgroups((size_t)user->group_count, user->groups) || setgid(user->gid) ||
                   setuid(user->uid)
               ? -1
               : 0;
}
