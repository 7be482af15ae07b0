//! The MCP server, on standard input and output.
//!
//! rmcp's own stdio transport buffers each message whole, and drops some that JavaScript clients
//! send, so the transport is ours:
//!
//! ```text
//!  stdin ─► inbox: folds inline events as they come ─► transport ─► outbox ─► stdout
//!                                                        │   ▲
//!                                                        ▼   │
//!                                                     rmcp ─► tools
//! ```

mod arguments;
mod files;
mod fit;
mod handler;
mod inbox;
mod message;
mod outbox;
mod sandbox;
mod schemas;
mod tools;
mod transport;

use std::io::{self, Read};
use std::path::Path;

#[cfg(feature = "tuning")]
#[doc(hidden)]
pub use inbox::describe_messages;
use rmcp::service::ServerInitializeError;
use sandbox::Sandbox;

use crate::error::{Error, Result};
use crate::scan::input::{enlarge_pipe, stdin_file};
use crate::scan::json::{Cursor, TopLevel};

/// How much of the first message may pass before it shows itself to be JSON-RPC.
const OPENING_BYTES: usize = 64 << 10;

/// An MCP server with the tool `summarize_trace`, and tools for files if any folder is allowed.
#[derive(Debug)]
pub struct Server {
    sandbox: Sandbox,
}

impl Server {
    /// A server that reads files in the `allowed` folders, which must exist, and nowhere else.
    pub fn new(allowed: &[impl AsRef<Path>]) -> Result<Self> {
        Sandbox::new(allowed).map(|sandbox| Self { sandbox })
    }

    /// Also reads the logs of this machine's agents, which a tool that is given
    /// no path then takes.
    #[must_use]
    pub fn local(mut self, is_local: bool) -> Self {
        self.sandbox.is_local = is_local;
        self
    }

    /// Serves until standard input ends and every request has been answered. It blocks, on a
    /// runtime of its own.
    pub fn serve_stdio(self) -> Result<()> {
        self.serve(stdin()?)
    }

    /// As [`serve_stdio`](Self::serve_stdio) if standard input opens with a JSON-RPC message.
    /// Otherwise it returns `false` as soon as that is clear, since the input may be a huge trace.
    pub fn serve_stdio_if_json_rpc(self) -> Result<bool> {
        let mut stdin = stdin()?;
        let mut opening = vec![0; OPENING_BYTES];
        let mut len = 0;
        loop {
            let read = stdin.read(&mut opening[len..]).map_err(Error::reading)?;
            len += read;
            match is_json_rpc(&opening[..len], read == 0) {
                Some(true) => break,
                Some(false) => return Ok(false),
                None => {}
            }
        }
        opening.truncate(len);
        self.serve(io::Cursor::new(opening).chain(stdin)).map(|()| true)
    }

    fn serve(self, input: impl Read + Send + 'static) -> Result<()> {
        let cannot_start = |cause| Error::io("start the server", cause);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
            .map_err(cannot_start)?;
        let (outbox, writer) = outbox::Outbox::start(io::stdout()).map_err(cannot_start)?;
        let transport = transport::Transport::start(input, outbox).map_err(cannot_start)?;
        let served = runtime.block_on(async {
            match rmcp::serve_server(handler::Handler::new(self.sandbox), transport).await {
                Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                Err(error) => Err(io::Error::other(error.to_string())),
            }
        });
        // Whatever still runs was cancelled, or has nobody left to answer to.
        runtime.shutdown_background();
        writer
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            .map_err(Error::writing)?;
        served.map_err(|cause| Error::io("serve", cause))
    }
}

fn stdin() -> Result<std::fs::File> {
    stdin_file().inspect(enlarge_pipe).map_err(Error::reading)
}

/// `None` until the opening tells, or `is_all` that we will look at.
fn is_json_rpc(opening: &[u8], is_all: bool) -> Option<bool> {
    let mut cursor = Cursor::new(opening);
    cursor.eat(b"\xEF\xBB\xBF");
    cursor.expect(b'[');
    let message = TopLevel::read(&mut cursor);
    if message.has("jsonrpc") {
        return Some(true);
    }
    let is_settled =
        message.is_whole || !cursor.ran_out() || opening.trim_ascii_start().contains(&b'\n');
    if is_settled || message.has("events") || message.has("tool") {
        return Some(false);
    }
    // Some clients put `jsonrpc` last, after arguments of any length.
    is_all.then(|| message.has("method") || message.has("params"))
}
