"""Containers that are apps by --include, with no label."""
from harness import sidebox, until
from harness.daemons import OPERATE_KEY
from harness.engine import STAND_IN


def test_names_opt_in_and_the_label_wins(engine, daemons):
    web = engine.container(name="shop-web")
    engine.container("--label=sandbox.enabled=false", name="shop-vault")
    engine.container("--label=com.docker.compose.oneoff=True", name="shop-run")
    engine.container(name="blog")
    include = "--include=shop-*, sidebox-*"
    daemons.controller(include)
    engine.converge(web)
    operator = daemons.gateway(include).using(OPERATE_KEY)
    assert operator.output("cat /proc/1/comm", **{"in": "app"}) == "httpd\n"
    assert [app["app"] for app in operator.call("status")["apps"]] == ["shop-web"]
    assert {item["Labels"]["sidebox.app"] for item in engine.sandboxes()} == {web}
    assert "shop-web: sandbox running" in sidebox("doctor", include, "--image=busybox", env=engine.env).stdout

    engine.docker("rename", "blog", "shop-blog")
    engine.converge(engine.inspect("shop-blog")["Id"])
    engine.docker("rename", "shop-web", "retired")
    until(lambda: [app["app"] for app in operator.call("status")["apps"]] == ["shop-blog"])
    assert operator.refusal("exec_command", app=web, command="true").code == "app_not_found"


def test_controller_with_another_list_keeps_the_sandbox_until_the_app_goes(engine, daemons):
    web = engine.container(name="web")
    gateway = daemons.gateway("--include=web")
    gateway.output("echo kept >note")
    made = engine.sandbox(web)["Id"]
    controller = daemons.controller()
    for verb in "restart", "stop", "start":
        engine.docker(verb, web)
        engine.converge(web)
    assert gateway.output("cat note") == "kept\n" and engine.sandbox(web)["Id"] == made
    assert controller.lines(action="remove") == []
    engine.docker("rm", "-f", web)
    engine.converge(web)


def test_pattern_with_a_slash_is_refused():
    assert "shop-api-*" in sidebox("controller", "--include=shop/api", check=False).stderr


def test_image_can_narrow_its_sandbox_but_not_opt_in_or_widen(engine, controller, gateway):
    labels = "enabled=true", "image=busybox", "volumes=ro", "undo=off"
    changes = [f"--change=LABEL sandbox.{label}" for label in labels]
    engine.docker("commit", *changes, engine.container(verb=("create",)), "labelled")
    alone = engine.container(image="labelled", name="alone")
    assert "--include" in controller.awaits(level="warn", app="alone")["error"]
    assert gateway.refusal("exec_command", app="alone", command="true").code == "app_not_found"
    assert "cannot opt itself in" in sidebox("doctor", "--dry-run", env=engine.env, check=False).stdout
    assert not engine.sandbox(alone)

    # Docker shows a container's labels mixed with its image's, so the container's own must differ.
    app = engine.app("-vdata:/data", image="labelled", labels={"enabled": "yes"})
    assert "Read-only" in gateway.exec("touch /data/f")["stderr"]
    assert engine.sandbox(app)["Config"]["Image"] == STAND_IN
    assert gateway.call("status")["apps"][0]["undo"]["commands"]
