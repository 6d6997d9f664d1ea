#include "docker/download.h"

#include "base/text.h"

struct download {
    struct op op;
    struct op *request;
    struct buf tar;
    size_t most;
    download_done *done;
    void *owner;
};

static void download_free(struct op *op) {
    struct download *download = CONTAINER_OF(op, struct download, op);
    op_cancel(&download->request);
    buf_free(&download->tar);
    free(download);
}

static void on_ended(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct download *download = owner;
    op_cancel(&download->request);
    op_end(&download->op);
    download->done(download->owner, &download->tar, err);
    op_free(&download->op);
}

static void on_received(void *owner, struct buf *body) {
    struct download *download = owner;
    buf_add(&download->tar, body->data, body->length);
    buf_consume(body, body->length);
    if (download->tar.length > download->most)
        on_ended(download, NULL, &(struct error){ ERR_TOO_LARGE, "they are too large" });
}

void download_archive(struct docker *docker, struct op **slot, const char *container,
                      const char *path, size_t most, download_done *done, void *owner) {
    struct download *download = xalloc(sizeof *download);
    *download = (struct download){ .most = most, .done = done, .owner = owner };
    op_begin(&download->op, slot, download_free);
    auto_free char *escaped = text_url_escape(path),
                   *route = xformat("/containers/%s/archive?path=%s", container, escaped);
    docker_call(docker, &download->request,
                &(struct docker_request){
                    .path = route, .received = on_received, .done = on_ended, .owner = download });
}
