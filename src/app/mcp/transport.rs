//! Connects rmcp to the inbox and the outbox, and keeps track of open requests.
//!
//! rmcp sees each request under a number of our own. It can then answer two that share an id, and
//! each answer finds its way back into its batch.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io::{self, Read};
use std::thread;

use rmcp::RoleServer;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ErrorCode, JsonRpcError, JsonRpcMessage,
    JsonRpcNotification, JsonRpcResponse, ProtocolVersion, RequestId, ServerJsonRpcMessage,
    ServerResult,
};
use tokio::sync::mpsc;

use super::inbox::{self, Incoming, Line, Refusal};
use super::outbox::{Outbox, Outgoing};
use crate::scan::pool;
use crate::scan::tuning::Tuning;

/// Lines that have been read and not yet handed to rmcp.
const INBOX_LINES: usize = 8;
/// With this many requests open, no more input is read until one is answered.
const MAX_OPEN: usize = 1000;

pub struct Transport {
    inbox: mpsc::Receiver<Line>,
    outbox: Outbox,
    /// The one that the handshake settled on.
    revision: Option<ProtocolVersion>,
    /// Messages that are ready for rmcp.
    ready: VecDeque<ClientJsonRpcMessage>,
    /// Requests that are neither answered nor cancelled, by our number.
    open: BTreeMap<i64, Open>,
    /// The replies so far of each batch that is not complete.
    batches: HashMap<i64, Vec<Outgoing>>,
    last_number: i64,
}

struct Open {
    id: RequestId,
    batch: Option<i64>,
}

impl Transport {
    pub fn start(input: impl Read + Send + 'static, outbox: Outbox) -> io::Result<Self> {
        let (lines, inbox) = mpsc::channel(INBOX_LINES);
        let mut deliver = move |line| lines.blocking_send(line).is_ok();
        // Never joined, since it may be waiting for input. An input that fails has ended.
        thread::Builder::new().spawn(move || {
            inbox::read_all(input, pool::available_threads(), Tuning::default(), &mut deliver)
        })?;
        Ok(Self {
            inbox,
            outbox,
            revision: None,
            ready: VecDeque::new(),
            open: BTreeMap::new(),
            batches: HashMap::new(),
            last_number: 0,
        })
    }

    fn next_number(&mut self) -> i64 {
        self.last_number += 1;
        self.last_number
    }

    fn take_line(&mut self, line: Line) -> io::Result<()> {
        match line {
            Line::Single(incoming) => self.take(incoming, None),
            Line::Batch(messages) if self.revision == Some(ProtocolVersion::V_2025_03_26) => {
                let batch = self.next_number();
                messages.into_iter().try_for_each(|incoming| self.take(incoming, Some(batch)))?;
                self.send_complete_batches()
            }
            Line::Batch(messages) => {
                let refuse = |id| {
                    let why = "batches are served only in revision 2025-03-26";
                    self.refusal(Refusal::new(id, ErrorCode::INVALID_REQUEST, why))
                };
                let replies: Vec<_> =
                    messages.iter().filter_map(Incoming::id).map(Some).map(refuse).collect();
                self.outbox.send(if replies.is_empty() {
                    refuse(None)
                } else {
                    Outgoing::Batch(replies)
                })
            }
        }
    }

    fn take(&mut self, incoming: Incoming, batch: Option<i64>) -> io::Result<()> {
        match incoming {
            Incoming::Refusal(refusal) => return self.reply(self.refusal(refusal), batch),
            Incoming::Message(message) => match *message {
                JsonRpcMessage::Request(mut request) => {
                    let number = self.next_number();
                    let id = std::mem::replace(&mut request.id, RequestId::Number(number));
                    self.open.insert(number, Open { id, batch });
                    self.ready.push_back(JsonRpcMessage::Request(request));
                }
                JsonRpcMessage::Notification(notification) => self.take_notification(notification),
                _ => {}
            },
        }
        // A cancellation may have taken the last open request of a batch.
        if batch.is_none() { self.send_complete_batches() } else { Ok(()) }
    }

    /// A cancellation is passed on for each open request that has the id.
    fn take_notification(&mut self, mut message: JsonRpcNotification<ClientNotification>) {
        let ClientNotification::CancelledNotification(mut cancelled) = message.notification.clone()
        else {
            return self.ready.push_back(JsonRpcMessage::Notification(message));
        };
        let id = cancelled.params.request_id.take();
        for (number, _) in self.open.extract_if(.., |_, open| Some(&open.id) == id.as_ref()) {
            cancelled.params.request_id = Some(RequestId::Number(number));
            message.notification = ClientNotification::CancelledNotification(cancelled.clone());
            self.ready.push_back(JsonRpcMessage::Notification(message.clone()));
        }
    }

    /// JSON-RPC has null for an id that could not be read. From 2025-11-25, MCP's schema forbids that
    /// and has it left out.
    fn refusal(&self, refusal: Refusal) -> Outgoing {
        let has_null_ids = self
            .revision
            .as_ref()
            .is_some_and(|revision| *revision < ProtocolVersion::V_2025_11_25);
        Outgoing::Refusal(refusal.into_json(has_null_ids))
    }

    fn reply(&mut self, reply: Outgoing, batch: Option<i64>) -> io::Result<()> {
        let Some(batch) = batch else { return self.outbox.send(reply) };
        self.batches.entry(batch).or_default().push(reply);
        Ok(())
    }

    fn send_complete_batches(&mut self) -> io::Result<()> {
        let is_open = |batch| self.open.values().any(|open| open.batch == Some(batch));
        self.batches
            .extract_if(|&batch, _| !is_open(batch))
            .try_for_each(|(_, replies)| self.outbox.send(Outgoing::Batch(replies)))
    }

    fn answer(&mut self, mut message: ServerJsonRpcMessage) -> io::Result<()> {
        if let JsonRpcMessage::Response(response) = &message
            && let ServerResult::InitializeResult(result) = &response.result
        {
            self.revision = Some(result.protocol_version.clone());
        }
        let mut batch = None;
        if let JsonRpcMessage::Response(JsonRpcResponse { id, .. })
        | JsonRpcMessage::Error(JsonRpcError { id: Some(id), .. }) = &mut message
            && let RequestId::Number(number) = *id
        {
            let Some(open) = self.open.remove(&number) else { return Ok(()) };
            (*id, batch) = (open.id, open.batch);
        }
        self.reply(Outgoing::Message(Box::new(message)), batch)?;
        self.send_complete_batches()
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
        std::future::ready(self.answer(message))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while self.ready.is_empty() {
            let line = tokio::select! {
                line = self.inbox.recv(), if self.open.len() < MAX_OPEN => line,
                () = self.outbox.closed() => return None,
            };
            let Some(line) = line else {
                // Told of the end, rmcp would give open requests only five seconds.
                if !self.open.is_empty() {
                    self.outbox.closed().await;
                }
                return None;
            };
            self.take_line(line).ok()?;
        }
        self.ready.pop_front()
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
