//! The forms in which a report, a comparison or a list of calls can be written.

use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Form {
    Text,
    Markdown,
    Json,
    Html,
}
