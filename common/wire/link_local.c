#include "common/wire/link_local.h"

#include <netinet/in.h>
#include <stdint.h>
#include <string.h>

bool address_is_link_local(const struct sockaddr *address) {
    static const uint8_t mapped[12] = { [10] = 0xff, [11] = 0xff };
    const uint8_t *bytes = (const uint8_t *)&((const struct sockaddr_in *)address)->sin_addr;
    if (address->sa_family == AF_INET6) {
        bytes = ((const struct sockaddr_in6 *)address)->sin6_addr.s6_addr;
        if (memcmp(bytes, mapped, sizeof mapped) != 0)
            return (bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80) ||
                   memcmp(bytes, "\xfd\x00\x0e\xc2", 4) == 0;
        bytes += sizeof mapped;
    }
    return bytes[0] == 169 && bytes[1] == 254;
}
