//! Turns the lines of the input into messages for rmcp, and answers those that it could not.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::{Arc, Mutex};

use rmcp::model::{
    ClientJsonRpcMessage, ErrorCode, Extensions, GetExtensions, JsonRpcMessage, RequestId,
};
use serde_json::{Value, json};
use struson::reader::ValueType;

use super::arguments::Arguments;
use super::message::Message;
use crate::error::{Error, Result};
use crate::query::fold::Fold;
use crate::read::formats::events::{self, Context, EventSource, Pull};
use crate::read::formats::{Origin, Settings};
use crate::scan::pool::Pool;
use crate::scan::tuning::Tuning;
use crate::table::Sink;

const BUFFER_BYTES: usize = 256 << 10;
const MAX_BATCH: usize = 100;

pub enum Line {
    Single(Incoming),
    Batch(Vec<Incoming>),
}

pub enum Incoming {
    Message(Box<ClientJsonRpcMessage>),
    Refusal(Refusal),
}

impl Incoming {
    pub fn id(&self) -> Option<Value> {
        match self {
            Self::Message(message) => match &**message {
                JsonRpcMessage::Request(request) => Some(json!(request.id)),
                _ => None,
            },
            Self::Refusal(refusal) => refusal.id.clone(),
        }
    }
}

/// An error to send back for what is no request.
pub struct Refusal {
    id: Option<Value>,
    error: Value,
}

impl Refusal {
    pub fn new(id: Option<Value>, code: ErrorCode, message: &str) -> Self {
        Self { id, error: json!({ "code": code, "message": message }) }
    }

    pub fn into_json(self, has_null_ids: bool) -> Value {
        match self.id.or(has_null_ids.then_some(Value::Null)) {
            Some(id) => json!({ "jsonrpc": "2.0", "id": id, "error": self.error }),
            None => json!({ "jsonrpc": "2.0", "error": self.error }),
        }
    }
}

/// Carries a request's arguments to the handler, in extensions that must be `Clone`.
#[derive(Clone)]
pub struct ArgumentsSlot(Arc<Mutex<Arguments>>);

impl ArgumentsSlot {
    pub fn take(extensions: &Extensions) -> Arguments {
        let slot = extensions.get::<Self>().and_then(|slot| slot.0.lock().ok());
        slot.map(|mut arguments| std::mem::take(&mut *arguments)).unwrap_or_default()
    }
}

/// Reads until the input ends or fails, or `deliver` returns false.
pub fn read_all(
    input: impl Read,
    threads: usize,
    tuning: Tuning,
    deliver: &mut dyn FnMut(Line) -> bool,
) -> io::Result<()> {
    let mut input = BufReader::with_capacity(BUFFER_BYTES, input);
    let pool = Pool::new(threads, tuning.caller_helps);
    let inline = Fold::new();
    let settings = Settings {
        file: "".into(),
        file_number: 0,
        texts: Default::default(),
        beside: Default::default(),
        lenient: false,
        tuning,
        wanted: inline.wanted(),
        prepare: inline.prepare(),
    };
    while !input.fill_buf()?.is_empty() {
        let mut line = LineReader { input: &mut input, has_ended: false };
        let incoming = read_line(&mut events::source(Origin::Stream(&mut line), &pool, &settings));
        io::copy(&mut line, &mut io::sink())?;
        if incoming.is_some_and(|incoming| !deliver(incoming)) {
            break;
        }
    }
    Ok(())
}

/// One line, as a stream that ends with it. Nothing waits for input past the line feed.
struct LineReader<R> {
    input: R,
    has_ended: bool,
}

impl<R: BufRead> Read for LineReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.has_ended {
            return Ok(0);
        }
        let available = self.input.fill_buf()?;
        let available = &available[..available.len().min(buffer.len())];
        let line_feed = memchr::memchr(b'\n', available);
        let len = line_feed.unwrap_or(available.len());
        buffer[..len].copy_from_slice(&available[..len]);
        self.has_ended = line_feed.is_some();
        self.input.consume(len + usize::from(self.has_ended));
        Ok(len)
    }
}

fn read_line(source: &mut EventSource<'_>) -> Option<Line> {
    if !source.skip_blank().ok()? {
        return None;
    }
    let mut message = Message::default();
    let batch = read_value(source, &mut message).and_then(|batch| match source.skip_blank() {
        Ok(false) => Ok(batch),
        _ => Err(Error::invalid("invalid JSON: more text follows the message")),
    });
    let refuse =
        |id, code, why: &str| Some(Line::Single(Incoming::Refusal(Refusal::new(id, code, why))));
    match batch {
        Err(error) => refuse(message.id(), ErrorCode::PARSE_ERROR, error.message()),
        Ok(Some(batch)) if batch.is_empty() || batch.len() > MAX_BATCH => refuse(
            None,
            ErrorCode::INVALID_REQUEST,
            &format!("a batch must have 1 to {MAX_BATCH} messages"),
        ),
        Ok(Some(batch)) => Some(Line::Batch(batch.into_iter().filter_map(classify).collect())),
        Ok(None) => classify(message).map(Line::Single),
    }
}

/// Reads an object into `message`. For a batch, returns its messages instead, up to one too many.
fn read_value(source: &mut EventSource<'_>, message: &mut Message) -> Result<Option<Vec<Message>>> {
    let mut pull = Pull::resume(source, Context::BeforeValue, 0);
    if pull.peek()? != ValueType::Array {
        return read_object(pull, message).map(|()| None);
    }
    pull.begin_array()?;
    pull.hand_back()?;
    let (mut batch, mut context) = (Vec::new(), Context::ArrayStart);
    loop {
        let mut pull = Pull::resume(source, context, 1);
        while batch.len() > MAX_BATCH && pull.has_next()? {
            pull.skip_value()?;
        }
        if !pull.has_next()? {
            pull.end_array()?;
            return pull.hand_back().map(|()| Some(batch));
        }
        let mut element = Message::default();
        read_object(pull, &mut element)?;
        batch.push(element);
        context = Context::AfterElement;
    }
}

fn read_object(mut pull: Pull<'_, '_>, message: &mut Message) -> Result<()> {
    if pull.peek()? != ValueType::Object {
        return pull.skip_value().and_then(|()| pull.hand_back());
    }
    pull.begin_object()?;
    pull.hand_back()?;
    message.read(pull.source())
}

fn classify(message: Message) -> Option<Incoming> {
    let id = message.id();
    let Message { mut members, params, arguments } = message;
    let refuse = |code, why: &str| Some(Incoming::Refusal(Refusal::new(id.clone(), code, why)));
    let has_method = members.get("method").is_some_and(Value::is_string);
    let is_request = members.contains_key("id");
    if !has_method && (members.contains_key("result") || members.contains_key("error")) {
        // We send no requests, so no response is awaited.
        return None;
    } else if !has_method || members.get("jsonrpc").is_none_or(|version| version != "2.0") {
        return refuse(
            ErrorCode::INVALID_REQUEST,
            r#"a message needs "jsonrpc": "2.0" and a method"#,
        );
    } else if is_request
        && id.clone().is_none_or(|id| serde_json::from_value::<RequestId>(id).is_err())
    {
        return refuse(ErrorCode::INVALID_REQUEST, "an id must be a string or a 64-bit integer");
    }
    members.retain(|key, _| key != "result" && key != "error");
    members.extend(params.map(|params| ("params".to_owned(), params.into())));
    match serde_json::from_value::<ClientJsonRpcMessage>(members.into()) {
        Ok(JsonRpcMessage::Request(mut request)) => {
            request.request.extensions_mut().insert(ArgumentsSlot(Arc::new(Mutex::new(arguments))));
            Some(Incoming::Message(Box::new(JsonRpcMessage::Request(request))))
        }
        _ if is_request => refuse(ErrorCode::INVALID_PARAMS, "the params do not fit the method"),
        notification => notification.ok().map(Box::new).map(Incoming::Message),
    }
}

/// What the server makes of each line of `input`, for comparing routes in tests and fuzzing.
#[cfg(feature = "tuning")]
pub fn describe_messages(input: &[u8], tuning: Tuning) -> Vec<Value> {
    let describe = |incoming| match incoming {
        Incoming::Refusal(refusal) => refusal.into_json(true),
        Incoming::Message(message) => {
            let mut description = json!(message);
            if let JsonRpcMessage::Request(request) = &*message {
                let arguments = ArgumentsSlot::take(request.request.extensions());
                let outcome = super::tools::summarize_inline(arguments);
                description["outcome"] = outcome.unwrap_or_else(|error| error.to_string()).into();
            }
            description
        }
    };
    let mut described = Vec::new();
    let mut deliver = |line| {
        described.push(match line {
            Line::Single(incoming) => describe(incoming),
            Line::Batch(batch) => batch.into_iter().map(describe).collect(),
        });
        true
    };
    read_all(input, 1, tuning, &mut deliver).expect("a slice cannot fail");
    described
}
