"""In the console an owner sees what is broken, and mends it."""
import pytest

from harness import until
from harness.daemons import ADMIN_KEY, READ_KEY
from harness.site import CHECK, variables

# Its first process logs what is written to /log.
LOGGER = "mkfifo /log; exec 3<>/log; exec cat <&3"


def in_project(name):
    return [f"-lcom.docker.compose.{label}" for label in (f"project={name}", "service=api")]


def log(engine, script, app="logger"):
    engine.shell(app, f"until [ -p /log ]; do sleep 0.01; done; ({script}) >/log")


def test_broken_apps_are_marked_and_come_first(engine, desk, page):
    engine.app(*in_project("a-sound"), name="sound")
    engine.app(*in_project("a-sound"), name="once", command="exit 0")
    engine.app(*in_project("exited"), name="exited", command="echo 'FATAL: no config'; exit 3")
    answers = "echo '1.2.3.4 - - [x] \"GET / HTTP/1.1\" 502 157'; exec sleep 1000"
    engine.app(*in_project("proxy"), name="proxy", command=answers)
    engine.app(*in_project("wrong"), name="wrong", labels={"check": "http://localhost:8080/none"})
    loop = engine.app(*in_project("loop"), "--restart=always", name="loop", command="sleep 2; exit 1")
    until(lambda: engine.inspect(loop)["RestartCount"] >= 2)
    desk.gateway.exec("true", app="sound")
    for _ in range(70):
        desk.gateway.using(READ_KEY).call("status", app="web")

    page.reload()
    until(lambda: page.texts(".project h2")[:4] == ["exited", "loop", "proxy", "wrong"])
    page.shows("4 in trouble")
    assert all(page.texts(".project .cause")) and page.texts(".project .badge.bad") == ["broken"] * 4
    page.waitForSelector(".app-row:has-text('loop') .badge.bad:text-is('crash loop')")
    page.waitForSelector(".app-row:has-text('once') .badge.quiet:text-is('finished')")
    assert page.texts(".badge.busy") == ["env-write is working"]
    page.keep_picture("apps-broken")


def test_a_stopped_app_is_mended_and_started(engine, desk, page):
    serve = "grep -q on /data/conf || { echo 'FATAL: /data/conf must say on'; exit 1; }"
    serve += "; exec httpd -f -p 8080 -h /data"
    engine.shell("web", r"printf 'a=1\r\nmode=off\r\npassword=hunter2\nz=2\n' >/data/conf")
    engine.app("-v", "data:/data", name="portal-api-1", labels={"check": CHECK}, command=serve)
    page.visit("/apps/portal-api-1")
    page.shows("must say on", ".finding")
    assert "sandbox_" not in page.innerText("main") and "Portal" not in page.innerText("main")
    tabs = page.top_of(".tabs")
    page.keep_picture("findings")
    page.click(".finding >> role=link[name='Files']")
    page.click(".file-row:has-text('data/')")
    page.click(".file-row:has-text('conf'):has-text('644 0:0')")
    page.click("role=link[name='Edit']")
    page.fill("textarea", page.inputValue("textarea").replace("off", "on\nnew=1"))
    assert "hunter2" not in page.inputValue("textarea")
    page.press_button("Save")
    page.shows("+mode=on", ".added")
    saved = engine.shell("web", "cat /data/conf", text=False).stdout
    assert saved == b"a=1\r\nmode=on\r\nnew=1\r\npassword=hunter2\nz=2\n"

    page.open_terminal("portal-api-1")
    page.keys("grep -c = /data/conf | sed s/^/lines:/\n")
    page.shows("lines:5", ".xterm-rows")
    page.click("role=link[name='findings']")
    page.confirm("Start…", "Start it")
    page.close_dialog("portal-api-1 is ready")
    page.waitForSelector("text=Nothing wrong was found", {"timeout": 8000})
    page.waitForSelector(".heading .badge.good", {"timeout": 8000})
    page.fill("[name=target]", "http://localhost:8080/conf")
    page.press_button("Probe")
    page.shows("It answers with HTTP 200")
    assert "a=1CR\nmode=onCR\n" in page.textContent("section .block")
    page.shows("Open files", ".resources:has-text(' of ')")
    assert page.top_of(".tabs") == tabs
    page.keep_picture("probe")

    page.confirm("Stop…", "Stop it")
    page.close_dialog("has stopped")
    page.waitForSelector(".finding .badge.warn:text-is('stopped')")
    page.confirm("Start portal-api-1…", "Start it")
    page.close_dialog("is ready")


def test_an_edit_never_overwrites_a_later_one_and_a_file_is_read_to_its_end(engine, page):
    engine.shell("web", "echo one >/data/conf; seq 3000000 >/data/large")
    page.visit("/apps/web/files?path=/data/large")
    page.click("role=link[name='End']")
    page.shows("3000000", ".block")
    page.visit("/apps/web/files?path=/data/conf")
    page.shows("one", ".block")
    engine.shell("web", "echo two >/data/conf")
    page.press_button("Refresh")
    page.shows("two", ".block")
    page.click("role=link[name='Edit']")
    page.fill("textarea", "mine\n")
    engine.shell("web", "echo theirs >>/data/conf")
    page.press_button("Save")
    page.shows("has changed since you opened it")
    assert (
        page.inputValue("textarea") == "mine\n" and "theirs" in engine.shell("web", "cat /data/conf").stdout
    )

    page.willAnswer(True)
    page.visit("/apps/web/files?path=/etc")
    page.click("role=link[name='New file']")
    page.fill("role=textbox[name='Name']", "motd")
    page.fill("textarea", "hello\n")
    page.press_button("Save")
    page.shows("The file is saved")
    assert engine.shell("web", "cat /etc/motd").stdout == "hello\n"


def test_a_log_is_searched_whole_and_keeps_its_place(engine, page):
    engine.app(name="logger", command=LOGGER)
    log(engine, 'echo a needle; sleep 1.1; seq 1200 | sed "s/$/ $(printf %0900d 0)/"')
    page.visit("/apps/logger/logs")
    until(lambda: len(page.texts(".logs time")) == 500)
    page.press_button("Show older lines")
    until(lambda: len(page.texts(".logs time")) > 990)
    place = page.evaluate("document.querySelector('.logs').scrollTop")
    assert place > 0
    log(engine, "echo a later line")
    page.fill("role=searchbox", "later")
    page.shows("a later line", ".logs")

    page.fill("role=searchbox", "NEEDLE")
    page.shows("a needle", ".logs")
    page.fill("role=searchbox", page.innerText(".logs time")[-8:])
    page.waitForSelector("role=checkbox[name='Follow'][disabled]")
    page.shows("a needle", ".logs")
    assert len(page.texts(".logs time")) == 1

    page.fill("role=searchbox", "")
    page.shows("a later line", ".logs")
    page.click("role=checkbox[name='Follow']")
    page.evaluate("document.querySelector('.logs').scrollTop = 300")
    first = page.innerText(".logs > div")
    log(engine, "seq 600")
    page.click("role=checkbox[name='Follow']")
    page.click("role=checkbox[name='Follow']")
    assert (page.evaluate("document.querySelector('.logs').scrollTop"), page.innerText(".logs > div")) == (
        300,
        first,
    )


def test_a_shell_outlasts_a_look_at_other_tabs_but_not_a_recreate(engine, desk, page):
    desk.gateway.exec(f"echo {'x' * 300}; : rm -r /data")
    page.open_terminal()
    page.keys("kept=$((6 * 7))\n")
    page.click("role=link[name='jobs']")
    page.click(".change-row:has-text('echo xxx')")
    page.shows(": rm -r /data", ".opened .block")
    page.shows("httpd", ".process-row")
    page.click("role=link[name='terminal']")
    page.click(".screen")
    page.keys("echo is$kept\n")
    page.shows("is42", ".xterm-rows")

    engine.docker("rm", "-f", "web")
    engine.app("-v", "data:/data", "-e", "MODE=new", "-p", "127.0.0.1:18080:8080", name="web")
    page.shows("It got a new container")
    page.shows("Up ", ".heading")
    page.click("role=link[name='jobs']")
    page.waitForSelector(".change-row:has-text('Terminal') .badge.quiet")
    page.click("role=link[name='settings']")
    for setting in "MODEnew", "8080/tcppublished at 127.0.0.1:18080", "/datavolume":
        page.shows(setting, ".pair-row")


@pytest.mark.slow
def test_a_setting_is_changed_with_its_patch_first_and_taken_back_in_history(engine, gateway, site, browser):
    site.web("environment: {MODE: old, GONE: '1'}", "volumes: ['data:/data']", top="volumes: {data: {}}")
    browser.sign_in(gateway.url, ADMIN_KEY)
    browser.visit("/apps/shop-web-1/settings")
    browser.click("role=link[name='Change the settings']")
    browser.fill(
        "textarea", browser.inputValue("textarea").replace("MODE=old", "MODE=new").replace("GONE=1", "")
    )
    browser.fill("[name=image]", "shop:bad")
    browser.fill("[name=check]", CHECK)
    browser.press_button("Show the plan")
    browser.shows("image: shop:bad", "dialog .added")
    browser.keep_picture("plan")
    assert variables(engine.inspect("shop-web-1"))["MODE"] == "old"
    browser.press_button("Apply")
    browser.waitForSelector("dialog .steps li")
    browser.keep_picture("steps")
    browser.shows("rolled back", "dialog")
    browser.keep_picture("rolled-back")
    assert browser.has("dialog a[href$='/shop-web-1/copies']")
    browser.close_dialog("version bad")

    browser.fill("[name=image]", "shop:1")
    browser.confirm("Show the plan", "Apply")
    browser.close_dialog("It is saved")
    assert site.config()["services"]["web"]["environment"] == {"MODE": "new"}

    browser.visit("/history?project=shop")
    browser.shows("env.MODEold→new", ".moment-row")
    browser.shows("Rolled back, as revision 3", ".moment-row")
    assert "down for" in browser.getAttribute(".band", "aria-label") and browser.has(".band .mark.snapshot")
    browser.keep_picture("history")
    browser.press_button("Take it back…")
    browser.close_dialog("env.MODEnew→old")
    browser.click(".moment-row:has-text('Revision 1') >> nth=-1 >> role=button[name='Go back…']")
    browser.press_button("Apply")
    browser.close_dialog("It is saved")
    assert variables(engine.inspect("shop-web-1"))["MODE"] == "old"
    browser.visit("/activity?outcome=failed")
    browser.shows("rolled back", ".call-row")


@pytest.mark.slow
def test_data_is_copied_cloned_and_put_back(engine, gateway, browser):
    engine.app("-v", "data:/data", name="web", labels={"check": CHECK})
    engine.shell("web", "echo good >/data/rows")
    browser.sign_in(gateway.url, ADMIN_KEY)
    browser.visit("/apps/web/copies")
    browser.confirm("Take a snapshot…", "Take a snapshot")
    browser.waitForSelector("role=button[name='Restore…']")
    browser.confirm("Start a clone…", "Start a clone")
    browser.waitForSelector(".copy-row a:has-text('web.clone-')")
    browser.keep_picture("copies")
    browser.click(".copy-row:has-text('clone-') >> role=button[name='Remove…']")
    browser.press_button("Remove it")
    browser.lacks(".copy-row a")
    browser.lacks("dialog")

    engine.shell("web", "echo bad >/data/rows")
    browser.click("role=link[name='history'] >> nth=-1")
    browser.click(".moment-row:has-text('Snapshot') >> role=button[name='Go back…'] >> nth=-1")
    browser.press_button("Restore the data")
    browser.close_dialog("The data is back")
    assert engine.shell("web", "cat /data/rows").stdout == "good\n"


def test_typing_is_not_lost_and_a_page_never_becomes_another_apps(engine, page):
    engine.app("-lcom.docker.compose.project=shop", "-lcom.docker.compose.service=web", name="shop-web-1")
    engine.app("-v", "data:/data:ro", name="reader")
    engine.shell("web", r"echo one >/data/conf; printf 'caf\351\n' >/data/latin")
    page.visit("/apps/reader/files?path=/data/conf")
    page.shows("its mount is read-only")
    assert not page.has("a.button")
    page.visit("/apps/web/files?path=/data/latin&edit=1")
    page.shows("Unicode text")

    page.visit("/apps/web/files?path=/data/conf&edit=1")
    page.fill("textarea", "mine")
    page.willAnswer(False)
    page.click("role=link[name='logs']")
    until(lambda: not page.unasked() and "edit=1" in page.url())
    engine.docker("rm", "-f", "web")
    page.shows("There is no such app")
    assert page.inputValue("textarea") == "mine" and not page.has(".heading button")
    page.willAnswer(True)
    page.click("role=link[name='its history']")
    page.shows("A container was removed")
    assert page.texts(".moment-row:has(.mark.revision) strong") == ["Revision 1"]


@pytest.mark.slow
def test_a_plan_warns_and_an_undo_of_settings_can_overwrite(engine, desk, site, page):
    engine.docker("rm", "-f", "web")
    site.web("volumes: ['rows:/data']", top="volumes: {rows: {}}")
    first, _ = (desk.owner.call("configure_app", app="web", pids=pids, check=CHECK) for pids in (100, 200))
    page.visit(f"/apps/shop-web-1/changes?change={first['change']['id']}")
    page.confirm("Undo…", "Set it up as before")
    page.press_button("Overwrite and restore")
    page.close_dialog("shop-web-1 is ready")
    assert not engine.inspect("shop-web-1")["HostConfig"]["PidsLimit"]

    page.visit("/apps/shop-web-1/settings?edit=1")
    page.fill("[name=volumes]", "fresh:/data")
    page.press_button("Show the plan")
    page.close_dialog("keeps its files, which are not copied")
    page.willAnswer(True)
    page.visit("/activity")
    page.shows("Planvolumes fresh:/data", ".call-row")
    page.shows("Configurepids 200", ".call-row")
