"""A local stand-in for a chat's webhook, which refuses what that service's documents rule out."""
import contextlib
import http.server
import json
import re
import threading
import time
import xml.etree.ElementTree

from . import until

HOSTILE = "sort <in | uniq >out && echo `@everyone` <!channel> <users/all> <https://x.test|y> *b* \\"


def outside_code(text):
    assert all(line.count("`") % 2 == 0 for line in text.splitlines()), "a code span is left open"
    return re.sub("`[^`]+`", "", text)


def read_markdown(text, most):
    assert 0 < len(text) <= most and not re.search(r"[@<*\\]|https?:", outside_code(text)), text
    assert "\\`" not in text
    return text


def read_entities(text):
    assert not re.search("[<>]|&(?!(amp|lt|gt);)", text), text
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def slack(path, headers, body):
    sent = json.loads(body)
    assert sent == {"text": sent["text"], "unfurl_links": False, "unfurl_media": False}
    return read_entities(read_markdown(sent["text"], 40000))


def discord(path, headers, body):
    sent = json.loads(body)
    assert "wait=true" in path and sent["allowed_mentions"] == {"parse": []} and sent["flags"] == 4
    assert set(sent) == {"content", "allowed_mentions", "flags"} and "&amp;" not in sent["content"]
    return read_markdown(sent["content"], 2000)


def teams(path, headers, body):
    sent = json.loads(body)
    [attachment] = sent["attachments"]
    card = attachment["content"]
    assert sent["type"] == "message" and len(body) < 28000
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    assert set(card) == {"type", "version", "body"} and card["type"] == "AdaptiveCard"
    assert all(block["type"] == "RichTextBlock" for block in card["body"])
    runs = [run for block in card["body"] for run in block["inlines"]]
    assert all(run["type"] == "TextRun" and "\n" not in run["text"] for run in runs)
    return "\n".join(run["text"] for run in runs)


def with_no_escape(most):
    def read(path, headers, body):
        [(name, text)] = json.loads(body).items()
        assert name == "text" and "<" not in text and "&amp;" not in text
        return read_markdown(text, most).replace("‹", "<")

    return read


def telegram(path, headers, body):
    sent = json.loads(body)
    assert "chat_id=" in path and sent["parse_mode"] == "HTML" and sent["link_preview_options"]["is_disabled"]
    message = xml.etree.ElementTree.fromstring(f"<m>{sent['text']}</m>")
    outside = (message.text or "") + "".join(code.tail or "" for code in message)
    assert all(code.tag == "code" for code in message) and not re.search(r"[@`]|\s/\w|https?:", outside)
    assert len(text := "".join(message.itertext())) <= 4096
    return text


def ntfy(path, headers, body):
    assert headers["Title"] and len(body) <= 4096 and not headers["Markdown"]
    return body.decode()


def gotify(path, headers, body):
    sent = json.loads(body)
    assert set(sent) == {"title", "message", "priority"} and isinstance(sent["priority"], int)
    return sent["message"]


# Each gives the message as a reader sees it.
SERVICES = {
    "slack": slack,
    "discord": discord,
    "teams": teams,
    "google-chat": with_no_escape(32000),
    "mattermost": with_no_escape(16383),
    "telegram": telegram,
    "ntfy": ntfy,
    "gotify": gotify,
    "json": lambda path, headers, body: json.loads(body),
}


class Webhook(contextlib.AbstractContextManager):
    """`answers` are given first, each as (status, headers, body), without taking the notice."""

    def __init__(self, service="json", answers=()):
        self.taken, self.refused, self.times, self.answers = [], [], [], list(answers)
        hook = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                hook.times.append(time.monotonic())
                status, headers, answer = hook.answers.pop(0) if hook.answers else self.take(body)
                self.send_response(status)
                for header in {**headers, "Content-Length": len(answer)}.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(answer.encode())

            def do_CONNECT(self):
                hook.taken.append(f"CONNECT {self.path}")
                self.send_error(502)

            def take(self, body):
                try:
                    kind = "text/plain" if service == "ntfy" else "application/json"
                    assert self.headers["Content-Type"].startswith(kind)
                    hook.taken.append(SERVICES[service](self.path, self.headers, body))
                    return 200, {}, ""
                except (AssertionError, KeyError, ValueError, SyntaxError) as fault:
                    hook.refused.append((fault, body))
                    return 400, {}, "invalid_payload"

        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.base = f"http://127.0.0.1:{self.server.server_port}"
        self.flag = f"--notify-url={self.base}/hook?chat_id=1&token=s3cret-of-the-hook"
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *failure):
        self.server.shutdown()
        self.server.server_close()
        assert self.refused == []

    def awaits(self, count, seconds=60):
        until(lambda: len(self.taken) >= count or self.refused, seconds, what=f"notice {count}")
        assert self.refused == []
        return self.taken[count - 1]

    def story(self):
        return [(notice["kind"], notice["app"]) for notice in self.taken]
