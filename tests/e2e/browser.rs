//! Headless Chromium, through a ChromeDriver that the test starts on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};

use crate::http;
use crate::support::{Place, bare, text};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-dev-shm-usage --host-resolver-rules=MAP*~NOTFOUND";

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";

pub struct Browser {
    driver: Child,
    port: u16,
    session: String,
}

impl Browser {
    /// On a screen as narrow as a phone's, which each view must fit.
    pub fn open(place: &Place, page: &Path) -> Browser {
        let mut driver = bare("chromedriver");
        driver.arg("--port=0").env("HOME", place.path("")).stdout(Stdio::piped()).process_group(0);
        let mut browser =
            Browser { driver: driver.spawn().expect("chromedriver is installed"), port: 0, session: "/session".into() };
        let mut lines = BufReader::new(browser.driver.stdout.as_mut().unwrap()).lines().map_while(Result::ok);
        let port = |line: String| line.split_once("successfully on port ")?.1.trim_end_matches('.').parse().ok();
        browser.port = lines.find_map(port).expect("chromedriver starts");
        let mut flags: Vec<String> = FLAGS.split_whitespace().map(|it| it.replace('*', " * ")).collect();
        flags.push(format!("--user-data-dir={}", place.path("profile").display()));
        // Chromium does not start as root with its own sandbox.
        flags.extend(geteuid().is_root().then(|| "--no-sandbox".to_owned()));
        let wanted = json!({ "capabilities": { "alwaysMatch": { "goog:chromeOptions": { "args": flags } } } });
        browser.session = format!("/session/{}", text(&browser.post("", wanted)["sessionId"]));
        browser.resize(375).visit(page, "");
        browser
    }

    /// Loads a page afresh. `view` is what follows the `#` in its address.
    pub fn visit(&self, page: &Path, view: &str) -> &Browser {
        self.post("/url", json!({ "url": "about:blank" }));
        self.post("/url", json!({ "url": format!("file://{}#{view}", page.display()) }));
        self.drawn()
    }

    pub fn reload(&self) -> &Browser {
        self.post("/refresh", json!({}));
        self.drawn()
    }

    /// Waits until the page has drawn what was asked of it.
    fn drawn(&self) -> &Browser {
        let script = "const done = arguments[0], look = () => document.querySelector('main').ariaBusy === 'true' \
            ? setTimeout(look, 5) : done(); requestAnimationFrame(() => setTimeout(look))";
        self.post("/execute/async", json!({ "script": script, "args": [] }));
        assert_eq!(self.shown(".fault"), [""; 0]);
        let fits = self.evaluate("document.documentElement.scrollWidth <= innerWidth");
        assert_eq!(fits, true, "{} is wider than the screen", self.evaluate("location.href"));
        self
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    pub fn resize(&self, width: usize) -> &Browser {
        let screen = json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        self.post("/goog/cdp/execute", json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": screen }));
        self
    }

    fn post(&self, path: &str, body: Value) -> Value {
        let (mut stream, body) = (TcpStream::connect(("127.0.0.1", self.port)).unwrap(), body.to_string());
        let head = format!("POST {}{path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {}", self.session, body.len());
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
        let mut response = http::read(&stream).expect("chromedriver answers");
        assert!(response.first_line.contains(" 200 "), "{path}: {}", response.body);
        response.body["value"].take()
    }

    /// The text of each element that matches and is on show.
    pub fn shown(&self, selector: &str) -> Vec<String> {
        let script = "return [...document.querySelectorAll(arguments[0])].filter(it => it.checkVisibility()).map(it => it.textContent)";
        serde_json::from_value(self.post("/execute/sync", json!({ "script": script, "args": [selector] }))).unwrap()
    }

    pub fn count(&self, selector: &str) -> Value {
        let script = "return document.querySelectorAll(arguments[0]).length";
        self.post("/execute/sync", json!({ "script": script, "args": [selector] }))
    }

    /// Checks that the page shows these texts, in this order.
    #[track_caller]
    pub fn says(&self, texts: &[&str]) -> &Browser {
        let all = text(&self.evaluate("document.body.innerText"));
        let mut rest = all.as_str();
        for expected in texts {
            rest = rest.split_once(expected).unwrap_or_else(|| panic!("`{expected}` is not next in:\n{all}")).1;
        }
        self
    }

    #[track_caller]
    pub fn lacks(&self, unwanted: &str) -> &Browser {
        let all = text(&self.evaluate("document.body.innerText"));
        assert!(!all.contains(unwanted), "`{unwanted}` is in:\n{all}");
        self
    }

    fn act(&self, xpath: &str, action: &str, body: Value) -> &Browser {
        let element = self.post("/element", json!({ "using": "xpath", "value": xpath }));
        let id = element.as_object().unwrap().values().next().unwrap();
        self.post(&format!("/element/{}/{action}", text(id)), body);
        self.drawn()
    }

    /// Clicks the first link, button, fold or label that starts with the text.
    pub fn click(&self, start: &str) -> &Browser {
        let kinds = "self::a or self::button or self::summary or self::label";
        self.act(&format!("//*[{kinds}][starts-with(., '{start}')]"), "click", json!({}))
    }

    pub fn choose(&self, select: &str, start: &str) -> &Browser {
        self.act(&format!("//select[@name='{select}']/option[starts-with(., '{start}')]"), "click", json!({}))
    }

    pub fn search(&self, words: &str) -> &Browser {
        self.act("//input[@type='search']", "value", json!({ "text": words }))
    }

    /// Presses keys wherever the focus is.
    pub fn press(&self, keys: &[&str]) -> &Browser {
        let stroke = |key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key }));
        let actions = Vec::from_iter(keys.iter().flat_map(stroke));
        self.post("/actions", json!({ "actions": [{ "type": "key", "id": "keyboard", "actions": actions }] }));
        self.drawn()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.driver), Signal::KILL);
        let _ = self.driver.wait();
    }
}
