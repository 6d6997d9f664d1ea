#include "gateway/tools/app/certificate.h"

#include <arpa/inet.h>
#include <gnutls/x509.h>
#include <sys/param.h>

#include "base/timestamp.h"

enum { MAX_NAMES = 30, LONGEST_NAME = 512 };

static void set_name(json_object *described, const char *key, gnutls_x509_crt_t certificate,
                     int (*get)(gnutls_x509_crt_t certificate, char *text, size_t *size)) {
    char text[LONGEST_NAME];
    size_t size = sizeof text;
    if (get(certificate, text, &size) == 0)
        json_set(described, key, json_new_bytes(text, size));
}

static void set_names(json_object *names, gnutls_x509_crt_t certificate) {
    for (unsigned i = 0; i < MAX_NAMES; i++) {
        char name[LONGEST_NAME], address[INET6_ADDRSTRLEN];
        size_t size = sizeof name;
        int type = gnutls_x509_crt_get_subject_alt_name(certificate, i, name, &size, NULL);
        if (type == GNUTLS_SAN_DNSNAME)
            json_push(names, json_new_bytes(name, size));
        else if (type == GNUTLS_SAN_IPADDRESS && (size == 4 || size == 16))
            json_push_text(
                names, inet_ntop(size == 4 ? AF_INET : AF_INET6, name, address, sizeof address));
    }
}

static int64_t in_nanoseconds(time_t time) {
    return MIN(MAX(time, 0), INT64_MAX / NANOSECONDS) * NANOSECONDS;
}

static void describe(json_object *described, gnutls_x509_crt_t certificate, const char *host,
                     int64_t now) {
    int64_t from = in_nanoseconds(gnutls_x509_crt_get_activation_time(certificate));
    int64_t until = in_nanoseconds(gnutls_x509_crt_get_expiration_time(certificate));
    set_name(described, "subject", certificate, gnutls_x509_crt_get_dn);
    set_name(described, "issuer", certificate, gnutls_x509_crt_get_issuer_dn);
    set_names(json_set_array(described, "names"), certificate);
    json_set_text(described, "not_before", timestamp_format(from, false).text);
    json_set_text(described, "not_after", timestamp_format(until, false).text);
    if (now > until)
        json_set_format(described, "problem", "the certificate expired at %s",
                        timestamp_format(until, false).text);
    else if (now < from)
        json_set_format(described, "problem", "the certificate is not valid before %s",
                        timestamp_format(from, false).text);
    else if (!gnutls_x509_crt_check_hostname(certificate, host))
        json_set_format(described, "problem", "the certificate is not for the name %s", host);
}

void certificate_describe(json_object *result, struct wire_view pem, const char *host,
                          int64_t now) {
    gnutls_x509_crt_t certificate;
    if (!pem.length || gnutls_x509_crt_init(&certificate) < 0)
        return;
    gnutls_datum_t text = { (unsigned char *)pem.data, (unsigned)pem.length };
    if (gnutls_x509_crt_import(certificate, &text, GNUTLS_X509_FMT_PEM) == 0)
        describe(json_set_object(result, "certificate"), certificate, host, now);
    gnutls_x509_crt_deinit(certificate);
}
