#include "docker/host.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "net/url.h"

static char *variable(const char *name) {
    const char *text = getenv(name);
    return text_tidy(text ? text : "");
}

const char *docker_config_directory(void) {
    static char path[PATH_MAX];
    auto_free char *configured = variable("DOCKER_CONFIG");
    auto_free char *home = variable("HOME");
    snprintf(path, sizeof path, "%s%s", *configured ? configured : home,
             *configured ? "" : "/.docker");
    return path;
}

static int find_certificates(struct docker_host *host, struct error *err) {
    auto_free char *configured = variable("DOCKER_CERT_PATH");
    const char *directory = *configured ? configured : docker_config_directory();
    host->endpoint.ca_file = host->ca_file = xformat("%s/ca.pem", directory);
    host->cert_file = xformat("%s/cert.pem", directory);
    host->key_file = xformat("%s/key.pem", directory);
    if (access(host->ca_file, R_OK) < 0)
        return error_set(
            err, ERR_INVALID,
            "cannot read %s: %s. Set DOCKER_CERT_PATH to the folder that holds ca.pem, "
            "cert.pem and key.pem",
            host->ca_file, strerror(errno));
    if (access(host->cert_file, F_OK) == 0) {
        host->endpoint.cert_file = host->cert_file;
        host->endpoint.key_file = host->key_file;
    }
    return 0;
}

static int use_tcp(struct docker_host *host, const struct url *url, struct error *err) {
    auto_free char *verify = variable("DOCKER_TLS_VERIFY");
    int usual_port = *verify ? 2376 : 2375;
    auto_free char *authority =
        url_join_host(url->host, url->port == URL_NO_PORT ? usual_port : url->port);
    host->url = xformat("%s://%s", *verify ? "https" : "http", authority);
    return *verify ? find_certificates(host, err) : 0;
}

int docker_host_from_environment(struct docker_host *host, struct error *err) {
    *host = (struct docker_host){ .name = variable("DOCKER_HOST") };
    if (!*host->name)
        xreplace(&host->name, xstrdup("unix:///var/run/docker.sock"));
    auto_url url = { 0 };
    int result = 0;
    if (text_starts(host->name, "unix://")) {
        host->url = xstrdup("http://docker");
        host->endpoint.unix_socket = host->name + strlen("unix://");
    } else if (url_parse(host->name, NULL, &url) && text_is(url.scheme, "tcp")) {
        result = use_tcp(host, &url, err);
    } else {
        result = error_set(err, ERR_INVALID,
                           "DOCKER_HOST must look like unix:///var/run/docker.sock or "
                           "tcp://host:2376. For ssh://, forward the socket with ssh -L");
    }
    host->endpoint.url = host->url;
    return result;
}

void docker_host_free(struct docker_host *host) {
    free(host->name);
    free(host->url);
    free(host->ca_file);
    free(host->cert_file);
    free(host->key_file);
}

void docker_host_explain(const struct docker_host *host, int os_error, const char *detail,
                         struct error *err) {
    const char *remedy = "Check that Docker is running, and DOCKER_HOST";
    if (host->endpoint.unix_socket && os_error == ENOENT)
        remedy =
            "Start Docker, or mount its socket with -v /var/run/docker.sock:/var/run/docker.sock, "
            "or set DOCKER_HOST";
    else if (host->endpoint.unix_socket && (os_error == EACCES || os_error == EPERM))
        remedy = "Run sidebox as root, or in the socket's group (group_add in compose)";
    else if (!host->endpoint.unix_socket)
        remedy = "Check DOCKER_HOST, DOCKER_TLS_VERIFY and DOCKER_CERT_PATH";
    error_format(err, ERR_DISCONNECTED, "cannot reach the Docker Engine at %s: %s. %s", host->name,
                 os_error ? strerror(os_error) : detail, remedy);
}
