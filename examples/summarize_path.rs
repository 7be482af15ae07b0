//! Summarizes a file or a folder, or else standard input as any other reader would be.
//!
//! `cargo run --example summarize_path examples/trace.json`

use agenttrace::{Input, summarize};

fn main() -> agenttrace::Result<()> {
    let input = match std::env::args_os().nth(1) {
        Some(path) => Input::path(path),
        None => Input::reader("stdin", std::io::stdin()),
    };
    let summary = summarize(input)?;
    for tool in summary.tools() {
        println!("{}: {} calls, error rate {}", tool.tool, tool.stats.calls, tool.stats.error_rate);
    }
    for failure in summary.errors()? {
        let failure = failure?;
        println!("call {} failed: {:?}", failure.index, failure.error);
    }
    Ok(())
}
