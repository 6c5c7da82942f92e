"""Chromium, driven by the DevTools protocol over a pair of pipes."""

import json
import os
import select
import shutil
import subprocess
from pathlib import Path

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --disable-extensions --no-startup-window
--remote-debugging-pipe""".split()  # noqa: SIM905
_KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowRight": 39}
_KEY_CODES |= {"ArrowDown": 40, " ": 32, "s": 83, "k": 75, "z": 90}
_PATIENCE = 60


class Browser:
    def __init__(self, folder):
        self._downloads = Path(folder, "downloads")
        flags = [
            *_FLAGS,
            f"--user-data-dir={folder}/profile",
            "--host-resolver-rules=MAP * ~NOTFOUND",
        ]
        flags += ["--no-sandbox"] * (os.geteuid() == 0)
        # Chromium reads commands from descriptor 3, and answers on 4.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        self._process = subprocess.Popen(
            [*shell, CHROMIUM, *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        self._unread, self._calls, self._session, self.events = b"", 0, {}, []
        self.call(
            "Browser.setDownloadBehavior",
            behavior="allowAndName",
            downloadPath=str(self._downloads),
            eventsEnabled=True,
        )
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Page.setLifecycleEventsEnabled", enabled=True)

    def close(self):
        self._process.terminate()
        self._process.communicate(timeout=_PATIENCE)

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], _PATIENCE)[0], "Chromium hangs"
            more = self._process.stdout.read(1 << 20)
            assert more, "Chromium has ended"
            self._unread += more
        message, self._unread = self._unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        if self.events[-1].get("method") == "Page.javascriptDialogOpening":
            self._send("Page.handleJavaScriptDialog", accept=True)  # Leave, with unsaved ticks.
        return self.events[-1]

    def _send(self, method, **params):
        self._calls += 1
        request = {"id": self._calls, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        return self._calls

    def call(self, method, **params):
        number = self._send(method, **params)
        while (answer := self._receive()).get("id") != number:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def _await(self, method, **wanted):
        def is_wanted(event):
            return event.get("method") == method and wanted.items() <= event["params"].items()

        while not (found := next(filter(is_wanted, self.events), None)):
            self._receive()
        self.events.remove(found)
        return found["params"]

    def open(self, path, *, width=1200, height=900, scripts=True, scheme="light"):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.call("Emulation.setScriptExecutionDisabled", value=not scripts)
        colours = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[colours])
        self.events.clear()
        loader = self.call("Page.navigate", url=Path(path).resolve().as_uri())["loaderId"]
        self._await("Page.lifecycleEvent", name="load", loaderId=loader)

    @property
    def complaints(self):
        """Exceptions, and what the page's policy refused."""
        kinds = "Runtime.exceptionThrown", "Log.entryAdded"
        found = [event for event in self.events if event.get("method") in kinds]
        # Chromium remarks that it does not ask before leaving a page that nobody has touched.
        return [event for event in found if "beforeunload" not in str(event)]

    def value(self, expression):
        answer = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression="e.textContent"):
        """The expression's value for each visible element `e`."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.value(f"{found}.filter(e => e.checkVisibility()).map(e => {expression})")

    def settle(self):
        self.value("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def click(self, selector):
        element = f"document.querySelector({json.dumps(selector)})"
        self.value(f"{element}.scrollIntoView({{block: 'center'}})")
        self.settle()
        box = self.value(f"{element}.getBoundingClientRect().toJSON()")
        point = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **point)

    def press(self, *keys):
        for key in keys:
            facts = {"key": key, "windowsVirtualKeyCode": _KEY_CODES[key]}
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **facts)
            self.call("Input.dispatchKeyEvent", type="keyUp", **facts)
            if key == "Escape":
                self.settle()  # A dialog reports later that it has closed.

    def reload(self):
        self.events.clear()
        self.call("Page.reload")
        self._await("Page.loadEventFired")

    def forget(self):
        """Leave the page as another browser would find it."""
        self.value("localStorage.clear()")
        self.reload()

    def upload(self, selector, path):
        found = self.call("Runtime.evaluate", expression=f"document.querySelector({selector!r})")
        files = [str(Path(path).resolve())]
        self.call("DOM.setFileInputFiles", files=files, objectId=found["result"]["objectId"])
        # The page empties the field once it has read the file.
        waiting = f"document.querySelector({selector!r}).value"
        pause = "await new Promise(done => setTimeout(done))"
        self.value(f"(async () => {{while ({waiting}) {pause}}})()")

    def downloaded(self):
        done = self._await("Browser.downloadProgress", state="completed")
        return (self._downloads / done["guid"]).read_bytes()
