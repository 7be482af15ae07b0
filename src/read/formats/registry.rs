//! The reader of each format of logs. Detection tries them in this order.

use super::extract::Confidence;
use super::logs::LogKind;
use super::{agents, evals, spans};
use crate::scan::json::TopLevel;
use crate::table::Format;

pub const LOG_KINDS: &[LogKind] = &[
    LogKind::of::<agents::claude_code::Transcript>(Format::ClaudeCode),
    LogKind::of::<agents::codex::Rollout>(Format::Codex),
    LogKind::of::<spans::otlp::Export>(Format::Otlp),
    LogKind::of::<evals::atif::Trajectory>(Format::Atif),
    LogKind::of::<evals::inspect::EvalLog>(Format::Inspect),
    LogKind::of::<evals::swe_agent::Trajectory>(Format::SweAgent),
    LogKind::of::<evals::chat::Mini>(Format::MiniSweAgent),
    LogKind::of::<spans::flat::Spans>(Format::Spans),
    LogKind::of::<spans::jaeger::Traces>(Format::Jaeger),
    LogKind::of::<spans::langfuse::Observations>(Format::Langfuse),
    LogKind::of::<evals::chat::Chat>(Format::Chat),
    LogKind::of::<agents::pi::Session>(Format::Pi),
    LogKind::of::<agents::copilot::Session>(Format::Copilot),
    LogKind::of::<agents::gemini::Chat>(Format::Gemini),
    LogKind::of::<agents::qwen::Chat>(Format::Qwen),
    LogKind::of::<agents::opencode::Sessions>(Format::Opencode),
    LogKind::of::<agents::claude_code::stream::Stream>(Format::ClaudeStream),
    LogKind::of::<agents::codex::exec::Stream>(Format::CodexExec),
    LogKind::of::<agents::gemini::stream::Stream>(Format::GeminiStream),
    LogKind::of::<agents::qwen::stream::Stream>(Format::QwenStream),
    LogKind::of::<evals::openhands::Events>(Format::OpenHands),
];

impl Format {
    pub(crate) fn log_kind(self) -> Option<&'static LogKind> {
        LOG_KINDS.iter().find(|kind| kind.format == self)
    }
}

/// The surest claim to a record. Among equals it is the first.
pub fn claim(
    kinds: &'static [LogKind],
    record: &TopLevel<'_>,
) -> Option<(&'static LogKind, Confidence)> {
    let claims = kinds.iter().rev().filter_map(|kind| Some((kind, (kind.sniff)(record)?)));
    claims.max_by_key(|&(_, confidence)| confidence)
}

/// How the names of files that may be traces end.
pub fn extensions() -> Vec<&'static str> {
    let of_logs = LOG_KINDS.iter().flat_map(|kind| kind.traits.more_extensions);
    [".json", ".jsonl", ".ndjson"]
        .iter()
        .chain(of_logs)
        .chain(&super::containers::EXTENSIONS)
        .copied()
        .collect()
}
