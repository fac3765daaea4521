//! A headless Chromium, driven through chromedriver. It can reach nothing but 127.0.0.1.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

pub use fantoccini::key::Key;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

const ARGUMENTS: [&str; 7] = [
    "--headless",
    // Its own sandbox does not start as root or in a container.
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,900",
];

/// One browser window. Every call blocks, and panics if it fails.
pub struct Browser {
    client: Client,
    runtime: Runtime,
    _driver: Driver,
}

struct Driver {
    process: Child,
    _home: TempDir,
}

impl Driver {
    /// Returns the driver and its URL.
    fn start() -> (Self, String) {
        // It takes a free IPv6 port, and exits if that number is in use for IPv4.
        (0..5).find_map(|_| Self::try_start()).expect("chromedriver prints its port")
    }

    fn try_start() -> Option<(Self, String)> {
        let home = TempDir::new().expect("a folder for the browser");
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("HOME", home.path()).env("TMPDIR", home.path());
        let mut process = command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .expect("chromedriver is installed: run the tests with tests/run");
        let mut lines = BufReader::new(process.stdout.take().expect("its output is piped")).lines();
        let driver = Self { process, _home: home };
        let port = lines.by_ref().map_while(Result::ok).find_map(|line| {
            Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned())
        });
        std::thread::spawn(move || lines.map_while(Result::ok).for_each(drop));
        Some((driver, format!("http://127.0.0.1:{}", port?)))
    }
}

impl Browser {
    pub fn open(url: &str) -> Self {
        let (driver, address) = Driver::start();
        let runtime = crate::loopback::runtime();
        let options = [("goog:chromeOptions".to_owned(), json!({ "args": ARGUMENTS }))];
        let mut builder = ClientBuilder::new(HttpConnector::new());
        let session = builder.capabilities(options.into_iter().collect()).connect(&address);
        let client = runtime.block_on(session).expect("Chromium starts");
        let browser = Self { client, runtime, _driver: driver };
        browser.go(url);
        browser
    }

    pub fn go(&self, url: &str) {
        self.runtime.block_on(self.client.goto(url)).expect("the page loads");
    }

    /// The value of an expression in the page.
    #[track_caller]
    pub fn value(&self, expression: &str) -> Value {
        let script = format!("return {expression}");
        self.runtime.block_on(self.client.execute(&script, Vec::new())).expect("the script runs")
    }

    /// The text of every element that the selector matches, with whitespace collapsed.
    #[track_caller]
    pub fn text(&self, selector: &str) -> String {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let text = self.value(&format!("{all}.map(it => it.textContent).join(' ')"));
        text.as_str().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        let click = async { self.client.find(Locator::Css(selector)).await?.click().await };
        self.runtime.block_on(click).expect(selector);
    }

    #[track_caller]
    pub fn press(&self, selector: &str, keys: &str) {
        let press = async { self.client.find(Locator::Css(selector)).await?.send_keys(keys).await };
        self.runtime.block_on(press).expect(selector);
    }

    /// Accepts the page's confirmation dialog.
    #[track_caller]
    pub fn confirm(&self) {
        self.runtime.block_on(self.client.accept_alert()).expect("a dialog is open");
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.runtime.block_on(self.client.clone().close());
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
