//! Messages on their way out, and the thread that writes them.
//!
//! Sending never waits, or a client that writes all its requests before it reads would deadlock. So
//! what such a client leaves unread goes to a temporary file.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use rmcp::model::{
    CallToolResult, JsonRpcMessage, JsonRpcResponse, ServerJsonRpcMessage, ServerResult,
};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::mpsc;

const QUEUE_BYTES: usize = 8 << 20;
/// What a message is taken to hold beside a tool's result. The list of tools comes near it.
const MESSAGE_BYTES: usize = 64 << 10;
const BUFFER_BYTES: usize = 64 << 10;

pub enum Outgoing {
    Message(Box<ServerJsonRpcMessage>),
    Refusal(Value),
    Batch(Vec<Self>),
}

pub struct Outbox {
    queue: Arc<Mutex<Queue>>,
    /// Wakes the writer, and ends it when dropped.
    bell: mpsc::Sender<()>,
}

#[derive(Default)]
struct Queue {
    messages: Vec<Outgoing>,
    bytes: usize,
    /// The lines that come after `messages`.
    overflow: Option<BufWriter<File>>,
}

impl Outbox {
    /// The thread ends once the outbox is dropped and all is written, or when a write fails.
    pub fn start(
        output: impl Write + Send + 'static,
    ) -> io::Result<(Self, JoinHandle<io::Result<()>>)> {
        let (bell, mut rings) = mpsc::channel(1);
        let queue = Arc::<Mutex<Queue>>::default();
        let outbox = Self { queue: queue.clone(), bell };
        let writer = thread::Builder::new().spawn(move || {
            let mut output = BufWriter::with_capacity(BUFFER_BYTES, output);
            while rings.blocking_recv().is_some() {
                let waiting = std::mem::take(&mut *lock(&queue));
                waiting.write_to(&mut output)?;
            }
            Ok(())
        })?;
        Ok((outbox, writer))
    }

    pub fn send(&self, outgoing: Outgoing) -> io::Result<()> {
        if self.bell.is_closed() {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        lock(&self.queue).push(outgoing)?;
        // If it is full, the writer will come anyway.
        let _ = self.bell.try_send(());
        Ok(())
    }

    /// Waits until the writer has failed.
    pub async fn closed(&self) {
        self.bell.closed().await;
    }
}

fn lock(queue: &Mutex<Queue>) -> MutexGuard<'_, Queue> {
    queue.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Queue {
    fn push(&mut self, outgoing: Outgoing) -> io::Result<()> {
        if self.overflow.is_none() && self.bytes >= QUEUE_BYTES {
            // Without a folder for temporary files, using memory is better than losing replies.
            self.overflow = tempfile::tempfile().ok().map(BufWriter::new);
        }
        if let Some(overflow) = &mut self.overflow {
            return outgoing.write_line(overflow);
        }
        self.bytes += outgoing.bytes();
        self.messages.push(outgoing);
        Ok(())
    }

    fn write_to(self, output: &mut impl Write) -> io::Result<()> {
        self.messages.into_iter().try_for_each(|outgoing| outgoing.write_line(output))?;
        if let Some(overflow) = self.overflow {
            let mut file = overflow.into_inner()?;
            file.rewind()?;
            io::copy(&mut file, output)?;
        }
        output.flush()
    }
}

impl Outgoing {
    fn bytes(&self) -> usize {
        match self {
            Self::Message(message) => {
                MESSAGE_BYTES + result_of(message).map_or(0, |(_, _, json)| json.len())
            }
            Self::Refusal(_) => MESSAGE_BYTES,
            Self::Batch(replies) => replies.iter().map(Self::bytes).sum(),
        }
    }

    fn write_line(&self, output: &mut impl Write) -> io::Result<()> {
        self.write(output)?;
        output.write_all(b"\n")
    }

    fn write(&self, output: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Message(message) => Ok(write_message(message, output)?),
            Self::Refusal(refusal) => Ok(serde_json::to_writer(output, refusal)?),
            Self::Batch(replies) => {
                for (index, reply) in replies.iter().enumerate() {
                    output.write_all(if index == 0 { b"[" } else { b"," })?;
                    reply.write(output)?;
                }
                output.write_all(b"]")
            }
        }
    }
}

/// The response of a tool that succeeded, with its result and the JSON text in that.
fn result_of(
    message: &ServerJsonRpcMessage,
) -> Option<(&JsonRpcResponse<ServerResult>, &CallToolResult, &str)> {
    let JsonRpcMessage::Response(response) = message else { return None };
    let ServerResult::CallToolResult(result) = &response.result else { return None };
    let json = result.content.first()?.as_text().filter(|_| result.is_error != Some(true))?;
    Some((response, result, &json.text))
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
    let Some((JsonRpcResponse { jsonrpc, id, .. }, result, json)) = result_of(message) else {
        return serde_json::to_writer(output, message);
    };
    let result = Structured { result, structured_content: serde_json::from_str(json)? };
    serde_json::to_writer(output, &JsonRpcResponse { jsonrpc: *jsonrpc, id: id.clone(), result })
}
