#include "docker/host.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "docker/config.h"
#include "net/url.h"

static int find_certificates(struct docker_host *host, const char *directory, struct error *err) {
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

// `certificates` is their folder, or NULL without TLS.
static int use_tcp(struct docker_host *host, const struct url *url, const char *certificates,
                   struct error *err) {
    int usual_port = certificates ? 2376 : 2375;
    auto_free char *authority =
        url_join_host(url->host, url->port == URL_NO_PORT ? usual_port : url->port);
    host->url = xformat("%s://%s", certificates ? "https" : "http", authority);
    return certificates ? find_certificates(host, certificates, err) : 0;
}

// DOCKER_HOST comes before any context, as it does for `docker`.
static int choose(struct docker_context *chosen, struct error *err) {
    auto_free char *named = docker_variable("DOCKER_HOST");
    auto_free char *verify = docker_variable("DOCKER_TLS_VERIFY");
    auto_free char *folder = docker_variable("DOCKER_CERT_PATH");
    if (!*named)
        return docker_config_find_context(chosen, err);
    *chosen = (struct docker_context){
        TAKE(named), *verify ? xstrdup(*folder ? folder : docker_config_directory()) : NULL
    };
    return 0;
}

int docker_host_from_environment(struct docker_host *host, struct error *err) {
    struct docker_context chosen;
    *host = (struct docker_host){ 0 };
    if (choose(&chosen, err) < 0)
        return -1;
    auto_free char *certificates = chosen.certificates;
    host->name = chosen.host ? chosen.host : xstrdup("unix:///var/run/docker.sock");
    auto_url url = { 0 };
    int result = 0;
    if (text_starts(host->name, "unix://")) {
        host->url = xstrdup("http://docker");
        host->endpoint.unix_socket = host->name + strlen("unix://");
    } else if (url_parse(host->name, NULL, &url) && text_is(url.scheme, "tcp")) {
        result = use_tcp(host, &url, certificates, err);
    } else {
        result = error_set(err, ERR_INVALID,
                           "DOCKER_HOST, or the host of the Docker context, must look like "
                           "unix:///var/run/docker.sock or "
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
        remedy = "Run sidebox as root, or in the socket's group (group_add in compose). Under "
                 "userns-remap its container also needs userns_mode: host, and under SELinux "
                 "label=disable";
    else if (!host->endpoint.unix_socket)
        remedy = "Check DOCKER_HOST, DOCKER_TLS_VERIFY and DOCKER_CERT_PATH";
    error_format(err, ERR_DISCONNECTED, "cannot reach the Docker Engine at %s: %s. %s", host->name,
                 os_error ? strerror(os_error) : detail, remedy);
}
