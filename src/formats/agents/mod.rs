//! The logs of coding agents.

pub mod claude_code;
pub mod codex;
mod conversation;
pub mod copilot;
pub mod gemini;
pub mod opencode;
pub mod pi;
pub mod qwen;
