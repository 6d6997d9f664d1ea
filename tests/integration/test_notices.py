"""Notices: each service's format, the outbox, and what counts as trouble."""
import pytest

from harness import until
from harness.approvals import Desk, hold
from harness.daemons import DEPLOY_KEY, OPERATE_KEY
from harness.site import CHECK
from harness.webhook import HOSTILE, SERVICES, Webhook

CHATS = [name for name in SERVICES if name != "json"]


@pytest.mark.parametrize("service", CHATS)
def test_each_service_gets_its_own_format_and_text_stays_text(engine, daemons, keys, app, service):
    with Webhook(service) as hook:
        desk = Desk(daemons, keys, hook.flag, f"--notify-format={service.upper()}", "--notify-on=all")
        request = desk.hold(command=f"DB_PASSWORD=hunter2 {HOSTILE}", reason="é<&" * 300)
        text = hook.awaits(1)
        assert f"DB_PASSWORD=**** {HOSTILE}".replace("`", "'") in text and request in text
        engine.app(name="noisy", command=("sh", "-c", 'echo "ERROR $0"; exit 3', HOSTILE + "x<" * 150))
        text = hook.awaits(2)
        assert "exited with code 3" in text and "<!channel>" in text and "sidebox diagnose noisy" in text


def test_the_format_is_guessed_from_the_url(daemons):
    guesses = {
        "hooks.slack.com/services/T/B/x": "slack",
        "Discord.com/api/webhooks/1/x": "discord",
        "prod-1.westus.logic.azure.com:443/workflows/x?sig=y": "teams",
        "chat.googleapis.com/v1/spaces/x/messages?key=k&token=t": "google-chat",
        "api.telegram.org/bot1:x/sendMessage?chat_id=2": "telegram",
        "mattermost.example.test/hooks/x": "mattermost",
        "ntfy.sh/topic": "ntfy",
        "push.example.test/message?token=x": "gotify",
        "agent.example.test/hooks/start": "json",
    }
    for url, name in guesses.items():  # no call waits for approval, so nothing is sent
        gateway = daemons.gateway(f"--notify-url=https://{url}", ready=False)
        assert gateway.awaits(msg="notices go to a webhook")["format"] == name
        gateway.stop()


def test_the_outbox_waits_as_told_and_outlasts_a_crash(daemons, keys, app):
    answers = [
        (429, {"Retry-After": "2"}, ""),
        (429, {}, '{"parameters": {"retry_after": 3}}'),
        (503, {"Retry-After": "600"}, ""),
    ]
    with Webhook(answers=answers) as hook:
        desk = Desk(daemons, keys, hook.flag)
        requests = [
            desk.hold(command=f"echo {number} >x", reason="<!channel> `now`\nplease") for number in range(3)
        ]
        until(lambda: len(hook.times) == 3)
        assert hook.times[1] - hook.times[0] > 1.9 and hook.times[2] - hook.times[1] > 2.9
        desk.restart(crash=True)
        hook.awaits(3)
        assert [notice["approval"]["id"] for notice in hook.taken] == requests
        assert "`&lt;!channel&gt; 'now' please`" in hook.taken[0]["text"]

        hook.answers.append((404, {}, "no channel for s3cret-of-the-hook"))
        lost = desk.hold(command="echo lost")
        assert desk.gateway.awaits(id=lost, level="warn")["error"] == "HTTP 404: no channel for ****"
        desk.restart()
        later = desk.hold(command="echo later")
        assert hook.awaits(4)["approval"]["id"] == later


def test_a_flood_costs_only_its_own_notices(daemons, keys, app):
    with Webhook(answers=[(503, {"Retry-After": "600"}, "")]) as hook:
        desk = Desk(daemons, keys, hook.flag)
        for name, count in ("flood", 70), ("a", 50), ("b", 50), ("c", 50):
            agent = desk.gateway.using(keys.create(name, "write", "--approval"))
            for number in range(count):
                agent.call("approval", approval_id=hold(agent, command=f"echo {number}"), withdraw=True)
        desk.restart()
        hook.awaits(64 + 150)
        assert [notice["approval"]["key"] for notice in hook.taken] == ["flood"] * 64 + sorted("abc" * 50)


def test_the_webhook_alone_goes_through_a_proxy(daemons, keys, app):
    with Webhook() as proxy:
        for exempt, host in ("", "chat.invalid"), ("other, .LOCALHOST", "localhost:1"):
            env = {"HTTPS_PROXY": proxy.base.replace("127.0.0.1", "localhost"), "NO_PROXY": exempt}
            gateway = daemons.gateway(
                f"--notify-url=https://{host}/hook", f"--keys-file={keys.path}", env=env
            )
            hold(gateway.using(keys.create(f"k{len(exempt)}", "write", "--approval")), command="true")
            gateway.awaits(msg="the webhook is not taking notices, which wait")
            gateway.stop()
        assert set(proxy.taken) == {"CONNECT chat.invalid:443"}


@pytest.mark.slow
def test_a_crash_loop_is_one_notice_and_its_end_another(engine, daemons):
    with Webhook() as hook:
        flags = hook.flag, "--notify-on=trouble"
        gateway = daemons.gateway(*flags)
        crash = "[ -e /data/fixed ] && exec sleep 1000; echo FATAL: no config; sleep 0.3; exit 3"
        app = engine.app("-v", "data:/data", "--restart=always", name="web", command=crash)
        notice = hook.awaits(1)
        assert notice["revision"]["revision"] == 1 and "exited with code 3" in notice["text"]
        restarts = engine.inspect(app)["RestartCount"]
        until(lambda: engine.inspect(app)["RestartCount"] > restarts)
        gateway.stop()
        gateway = daemons.gateway(*flags)
        until(lambda: engine.inspect(app)["RestartCount"] > restarts + 2, 60)
        engine.docker("run", "--rm", "-v", "data:/data", "busybox", "touch", "/data/fixed")
        hook.awaits(2, 90)
        assert hook.story() == [("trouble", "web"), ("recovery", "web")]


@pytest.mark.slow
def test_what_is_done_on_purpose_is_no_trouble_and_a_rollback_is_told(engine, daemons, site):
    with Webhook() as hook:
        gateway = daemons.gateway(hook.flag, "--notify-on", "Trouble, rollbacks")
        site.web()
        site.await_serving()
        for name in "stopped", "killed", "removed", "restarted", "ours":
            engine.app(name=name)
        engine.app(name="job", command="exit 0")
        until(lambda: len(gateway.call("status")["apps"]) == 7)
        for command in "stop -t0 stopped", "kill killed", "rm -f removed", "restart -t0 restarted":
            engine.docker(*command.split())
        assert gateway.using(OPERATE_KEY).call("control_app", app="ours", action="restart", check=CHECK)[
            "ready"
        ]
        bad = {"app": "web", "image": "shop:bad", "check": CHECK, "reason": "upgrade"}
        assert gateway.using(DEPLOY_KEY).call("configure_app", **bad)["rolled_back"]
        assert "`shop:bad`" in hook.awaits(1)["text"]
        # This one takes longer to be noticed than any of those would have.
        engine.app("--health-cmd=false", "--health-interval=2s", "--health-retries=3", name="sick")
        notice = hook.awaits(2)
        assert "it is unhealthy" in notice["text"] and notice["findings"][0]["kind"] == "unhealthy"
        assert hook.story() == [("rollback", "shop-web-1"), ("trouble", "sick")]


@pytest.mark.slow
def test_a_failing_check_and_a_lack_of_memory_are_trouble(engine, daemons):
    with Webhook() as hook:
        gateway = daemons.gateway(hook.flag, "--notify-on=trouble")
        engine.app("--memory=16m", "--memory-swap=16m", name="greedy", command="exec tail /dev/zero")
        assert "ran out of memory" in hook.awaits(1)["text"]
        app = engine.app(
            name="web",
            labels={"check": "http://localhost:8080/page"},
            command="echo >/page; exec httpd -fvp 8080 -h /",
        )
        until(lambda: "response:200" in engine.docker("logs", app).stderr)
        engine.shell(app, "rm /page")
        assert "its check gives `HTTP 404`" in hook.awaits(2)["text"]
        engine.shell(app, "echo >/page")
        hook.awaits(3)
        assert hook.story() == [("trouble", "greedy"), ("trouble", "web"), ("recovery", "web")]
        assert "(notices)" not in (gateway.state / "audit.log").read_text()
