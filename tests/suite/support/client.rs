//! An MCP client for the real binary, over pipes.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};

/// Only so that a missing reply fails a test rather than hanging it.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Client {
    child: Child,
    stdin: Option<ChildStdin>,
    lines: Receiver<String>,
}

impl Client {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        std::thread::spawn(move || stdout.lines().try_for_each(|line| sender.send(line.unwrap())));
        Self { stdin: child.stdin.take(), child, lines }
    }

    pub fn initialized(command: &mut Command) -> Self {
        let mut client = Self::start(command);
        assert_eq!(client.initialize("2025-11-25")["serverInfo"]["name"], "agenttrace");
        client
    }

    pub fn initialize(&mut self, version: &str) -> Value {
        let client = json!({ "name": "test", "version": "0" });
        let reply = self.request(
            "initialize",
            json!({ "protocolVersion": version, "capabilities": {}, "clientInfo": client }),
        );
        self.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }).to_string());
        reply["result"].clone()
    }

    pub fn send(&mut self, line: impl AsRef<[u8]>) {
        self.stdin.as_ref().unwrap().write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    pub fn send_request(&mut self, id: u64, method: &str, params: Value) {
        self.send(
            json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).to_string(),
        );
    }

    pub fn receive_line(&mut self) -> String {
        self.lines.recv_timeout(PATIENCE).expect("a reply")
    }

    pub fn receive(&mut self) -> Value {
        serde_json::from_str(&self.receive_line()).unwrap()
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send_request(1, method, params);
        self.receive()
    }

    /// Calls a tool as the TypeScript SDK does, with `name` and `id` after the arguments.
    pub fn call(&mut self, tool: &str, arguments: impl ToString) -> Result<Value, String> {
        let arguments = arguments.to_string();
        self.send(format!(r#"{{"method":"tools/call","params":{{"arguments":{arguments},"name":"{tool}"}},"jsonrpc":"2.0","id":7}}"#));
        let reply = self.receive();
        assert_eq!(reply["id"], 7, "{reply}");
        let (text, structured) = (
            reply["result"]["content"][0]["text"].as_str().unwrap(),
            &reply["result"]["structuredContent"],
        );
        if reply["result"]["isError"] == true {
            assert!(structured.is_null());
            return Err(text.to_owned());
        }
        assert_eq!(text, structured.to_string());
        Ok(structured.clone())
    }

    /// Closes the input, and returns what the server still sent before it exited with status 0.
    pub fn finish(mut self) -> Vec<Value> {
        self.stdin = None;
        let rest = std::iter::from_fn(|| self.lines.recv_timeout(PATIENCE).ok());
        let rest = rest.map(|line| serde_json::from_str(&line).unwrap()).collect();
        assert!(self.child.wait().unwrap().success());
        rest
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
