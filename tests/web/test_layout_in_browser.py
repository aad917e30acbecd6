"""Filled templates in a sandboxed frame, with the page around it played by a few lines."""

import shutil
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

import crowdpilot
from crowdpilot.campaign.layout import Layout

STATIC = Path(crowdpilot.__file__).parent / "web" / "static"
HEAD = '<link rel="stylesheet" href="frame.css"><script src="frame.js"></script>'
PAGE = """<!doctype html><meta name="viewport" content="width=device-width"><body style="margin:0">
<script>
  const heard = [];
  onmessage = ({data}) => {
    heard.push(data);
    if (data.type === "height") document.querySelector("iframe").height = data.height;
  };
</script>
<iframe src="task.html" style="width:100%; border:0"
  sandbox="allow-scripts allow-forms allow-popups allow-modals"></iframe>"""


class Handler(SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("Content-Security-Policy", "form-action 'none'")
        self.send_header("Cache-Control", "no-store")
        super().end_headers()

    def log_message(self, *_):
        pass


class Frame:
    def __init__(self, browser, folder, url):
        self.browser, self.folder, self.url = browser, folder, url

    def show(self, source, **cells):
        (self.folder / "task.html").write_text(Layout(source).fill(cells, HEAD), "utf-8")
        self.browser.get(self.url)
        self.wait(lambda: self.heard("fields"))

    def in_page(self, script):
        self.browser.switch_to.default_content()
        result = self.browser.execute_script(script)
        self.browser.switch_to.frame(0)
        return result

    def heard(self, kind):
        key = "height" if kind == "height" else "fields"
        return [each[key] for each in self.in_page("return heard") if each["type"] == kind]

    def wait(self, condition):
        WebDriverWait(self.browser, 5, 0.02).until(lambda _: condition())

    def expect(self, kind, fields):
        self.wait(lambda: self.heard(kind)[-1:] == [fields])

    def find(self, selector):
        return self.browser.find_element("css selector", selector)


@pytest.fixture
def frame(browser, tmp_path):
    for name in ("frame.js", "frame.css"):
        shutil.copy(STATIC / name, tmp_path)
    (tmp_path / "index.html").write_text(PAGE)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield Frame(browser, tmp_path, f"http://127.0.0.1:{server.server_port}/")
        server.shutdown()


def test_scripts_see_the_exact_value(frame):
    value = "\n\"'`\\ ${n} </script><img src=x onerror=f()> &amp; %27 😀\u2028"
    frame.show(
        r"""<textarea>${x}</textarea><p style="color: ${colour}" onclick="seen.push('${x}')">P</p>
        <script><!--
          turkSetAssignmentID(); // It's a comment.
          const quote = /['"]/, own = "<script></script>", half = 4 / 2;
          var seen = ["${x}", '${x}', `${x}`, ${x}, `${[1].map(() => { return "${x}" })}`];
          var data = [1-${n}, ${list}, `${half}`];
          seen.push(document.querySelector("textarea").value);
        //--></script>""",
        x=value,
        n="-2",
        list='[{"a": "</script>"}]',
        colour="#ff0000",
    )
    frame.find("p").click()
    frame.wait(lambda: frame.browser.execute_script("return seen.length") == 7)
    assert frame.browser.execute_script("return seen") == [value] * 7
    assert frame.browser.execute_script("return data") == [3, [{"a": "</script>"}], "2"]
    assert frame.find("p").value_of_css_property("color") == "rgba(255, 0, 0, 1)"


def test_crowd_elements_are_answered_by_keys_and_clicks(frame):
    frame.show("""<crowd-form><crowd-classifier name=mood categories="['Glad', 'Sad']">
        <classification-target>Text</classification-target></crowd-classifier>
        <crowd-classifier-multi-select name=tags categories="['a', 'b']"
          exclusion-category="{ text: 'None' }"></crowd-classifier-multi-select>
        <crowd-input name=why label=Why></crowd-input><input type=hidden name=late></crowd-form>
        <script>document.querySelector("crowd-form").onsubmit = () => {
          document.querySelector("[name=late]").value = "set";
        }</script>""")
    assert frame.heard("fields") == [{}]
    frame.in_page("frames[0].postMessage({type: 'submit'}, '*')")
    frame.find(".classification-target").click()
    ActionChains(frame.browser).send_keys("2").perform()
    for value in ("None", "a", "b"):
        frame.find(f"[value={value}]").click()
    frame.find("[name=why]").send_keys("1")
    answers = {"mood": "Sad", "tags": "a|b", "why": "1"}
    frame.expect("fields", answers)
    assert frame.heard("submit") == []
    frame.in_page("frames[0].postMessage({type: 'submit'}, '*')")
    frame.expect("submit", answers | {"late": "set"})


def test_a_form_submits_unless_its_handler_objects(frame):
    frame.show("""<form action="/elsewhere" onsubmit="event.stopPropagation(); return !!a.value">
        <input type=hidden name=a><input name=b><input type=submit id=go>
        <b onclick="document.forms[0].a.value = 'yes'">Set</b>
        <i onclick="document.forms[0].submit()">Send</i></form>""")
    frame.find("#go").click()
    frame.find("b").click()
    frame.expect("fields", {"a": "yes"})
    assert frame.heard("submit") == []
    frame.find("#go").click()
    frame.expect("submit", {"a": "yes"})
    frame.find("[name=b]").send_keys("1")
    frame.find("i").click()
    frame.expect("submit", {"a": "yes", "b": "1"})
    assert len(frame.heard("submit")) == 2

    frame.show("<input name=a><input name=b>")
    frame.find("[name=a]").send_keys("x", Keys.ENTER)
    frame.expect("submit", {"a": "x"})
    assert not [log for log in frame.browser.get_log("browser") if "favicon" not in log["message"]]


def test_the_height_follows_the_content_and_settles(frame):
    frame.show("""<div style="height: 600px" onclick="this.style.height = '300px'"></div>""")
    frame.expect("height", 632)
    frame.find("div").click()
    frame.expect("height", 332)
    for style in ("div { min-height: 100vh }", "html, body, form, div { height: 100% }"):
        frame.show(f"<style>{style}</style><h1>Title</h1><div>Text</div>")
        time.sleep(0.6)
        assert 1 <= len(frame.heard("height")) <= 3
