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

pub struct Browser {
    driver: Child,
    port: u16,
    session: String,
}

impl Browser {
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
        browser.post("/url", json!({ "url": format!("file://{}", page.display()) }));
        browser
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

    pub fn click(&self, xpath: &str) {
        let element = self.post("/element", json!({ "using": "xpath", "value": xpath }));
        let id = element.as_object().unwrap().values().next().unwrap();
        self.post(&format!("/element/{}/click", text(id)), json!({}));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.driver), Signal::KILL);
        let _ = self.driver.wait();
    }
}
