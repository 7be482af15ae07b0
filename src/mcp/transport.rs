//! Connects rmcp to a reader thread and a writer thread.

use std::collections::HashSet;
use std::io::{self, BufWriter, Read, Write};
use std::thread::{self, JoinHandle};

use rmcp::RoleServer;
use rmcp::model::{
    CallToolResult, ClientJsonRpcMessage, ClientNotification, JsonRpcMessage, JsonRpcResponse,
    RequestId, ServerJsonRpcMessage, ServerResult,
};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::mpsc;

use super::inbox::{self, Incoming};
use crate::pool;
use crate::tuning::Tuning;

/// Messages that have been read and not yet handed to rmcp.
const INBOX_MESSAGES: usize = 8;

pub struct Transport {
    inbox: mpsc::Receiver<Box<ClientJsonRpcMessage>>,
    /// Unbounded, so that a client that writes all its requests before it reads cannot deadlock.
    outbox: mpsc::UnboundedSender<Outgoing>,
    /// Requests that are neither answered nor cancelled.
    open: HashSet<RequestId>,
    /// A request that reuses an open id. rmcp would answer only one of the two, so it waits.
    held: Option<Box<ClientJsonRpcMessage>>,
}

enum Outgoing {
    Message(Box<ServerJsonRpcMessage>),
    Reply(Value),
    End,
}

pub struct Writer {
    outbox: mpsc::UnboundedSender<Outgoing>,
    thread: JoinHandle<io::Result<()>>,
}

pub fn start(
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
) -> io::Result<(Transport, Writer)> {
    let (messages, inbox) = mpsc::channel(INBOX_MESSAGES);
    let (outbox, outgoing) = mpsc::unbounded_channel();
    let thread = thread::Builder::new().spawn(move || write_all(outgoing, output))?;
    let replies = outbox.clone();
    let mut deliver = move |incoming| match incoming {
        Incoming::Message(message) => messages.blocking_send(message).is_ok(),
        Incoming::Reply(reply) => replies.send(Outgoing::Reply(reply)).is_ok(),
    };
    // Never joined, since it may be waiting for input. An input that fails has ended.
    thread::Builder::new().spawn(move || {
        inbox::read_all(input, pool::available_threads(), Tuning::default(), &mut deliver)
    })?;
    Ok((
        Transport { inbox, outbox: outbox.clone(), open: HashSet::new(), held: None },
        Writer { outbox, thread },
    ))
}

impl Writer {
    /// Waits until everything sent so far has been written.
    pub fn finish(self) -> io::Result<()> {
        // If the thread is gone, its result says why.
        let _ = self.outbox.send(Outgoing::End);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// rmcp drops the future of `receive` whenever it has something to send, and then calls it anew. So
/// to wait for an answer to go out, `receive` need only stay pending.
impl rmcp::transport::Transport<RoleServer> for Transport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let answered = match &message {
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        answered.map(|id| self.open.remove(id));
        let sent = self.outbox.send(Outgoing::Message(Box::new(message)));
        std::future::ready(sent.map_err(|_| io::ErrorKind::BrokenPipe.into()))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        if self.held.is_none() {
            self.held = tokio::select! {
                message = self.inbox.recv() => message,
                () = self.outbox.closed() => return None,
            };
        }
        let must_wait = match self.held.as_deref() {
            // Told of the end, rmcp would give open requests only five seconds.
            None => !self.open.is_empty(),
            Some(JsonRpcMessage::Request(request)) => !self.open.insert(request.id.clone()),
            Some(JsonRpcMessage::Notification(message)) => {
                if let ClientNotification::CancelledNotification(cancelled) = &message.notification
                {
                    cancelled.params.request_id.as_ref().map(|id| self.open.remove(id));
                }
                false
            }
            Some(_) => false,
        };
        if must_wait {
            self.outbox.closed().await;
            return None;
        }
        self.held.take().map(|message| *message)
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_all(
    mut outgoing: mpsc::UnboundedReceiver<Outgoing>,
    output: impl Write,
) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(64 << 10, output);
    loop {
        match outgoing.blocking_recv() {
            Some(Outgoing::Message(message)) => write_message(&message, &mut output)?,
            Some(Outgoing::Reply(reply)) => serde_json::to_writer(&mut output, &reply)?,
            Some(Outgoing::End) | None => return Ok(()),
        }
        output.write_all(b"\n")?;
        output.flush()?;
    }
}

/// A tool's result is JSON text, and `structuredContent` repeats it. Splicing the text in here
/// spares building a `Value`, which would be many times the size of a long list of failures.
fn write_message(message: &ServerJsonRpcMessage, output: impl Write) -> serde_json::Result<()> {
    #[derive(Serialize)]
    struct Structured<'a> {
        #[serde(flatten)]
        result: &'a CallToolResult,
        #[serde(rename = "structuredContent")]
        structured_content: &'a RawValue,
    }
    if let JsonRpcMessage::Response(JsonRpcResponse { jsonrpc, id, result }) = message
        && let ServerResult::CallToolResult(result) = result
        && result.is_error != Some(true)
        && let Some(json) = result.content.first().and_then(|content| content.as_text())
    {
        let result = Structured { result, structured_content: serde_json::from_str(&json.text)? };
        return serde_json::to_writer(
            output,
            &JsonRpcResponse { jsonrpc: *jsonrpc, id: id.clone(), result },
        );
    }
    serde_json::to_writer(output, message)
}
