//! Answers to people: the command line, the MCP server, and the forms in which they show a result.

#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "cli")]
mod export;
#[cfg(feature = "cli")]
mod form;
#[cfg(feature = "mcp")]
pub mod mcp;
#[cfg(feature = "cli")]
mod render;
pub mod request;
#[cfg(feature = "cli")]
mod view;
