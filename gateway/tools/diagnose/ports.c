#include "gateway/tools/diagnose/ports.h"

#include "base/alloc.h"
#include "base/text.h"

static const int http_ports[] = { 80, 81, 3000, 4000, 5000, 8000, 8001, 8008, 8080, 8081, 8888 };
static const int https_ports[] = { 443, 4443, 8443, 9443 };
// Mail, files, names, databases, queues and games. Some take a GET for an attack, and one kind of
// printer would print it.
static const int other_ports[] = {
    21,   22,   23,   25,   53,   110,   139,   143,   389,   445,   465,   514,   515,   554,
    587,  636,  853,  993,  995,  1025,  1080,  1433,  1521,  1883,  1935,  2049,  2181,  2222,
    3306, 3389, 4222, 4369, 5044, 5222,  5432,  5671,  5672,  5900,  6379,  6432,  6881,  7687,
    8883, 9042, 9092, 9100, 9300, 11211, 22000, 25565, 26257, 26379, 27017, 50051, 51413, 61616,
};

#define IS_AMONG(port, ports) is_among(port, ports, COUNT(ports))

static bool is_among(int port, const int *ports, size_t count) {
    while (count && ports[count - 1] != port)
        count--;
    return count;
}

enum port_kind port_kind_of(int port, json_object *processes) {
    if (IS_AMONG(port, http_ports) || IS_AMONG(port, https_ports))
        return IS_AMONG(port, http_ports) ? PORT_HTTP : PORT_HTTPS;
    json_each (process, processes)
        if (text_is_one_of(json_get_text(process, "name"),
                           WORDS("redis-server", "valkey-server", "keydb-server", "memcached",
                                 "postgres", "mysqld", "mariadbd", "mongod", "mosquitto", "sshd")))
            return PORT_OTHER;
    return IS_AMONG(port, other_ports) ? PORT_OTHER : PORT_UNKNOWN;
}
