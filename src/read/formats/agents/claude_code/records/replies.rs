//! The results of calls, and news of those that go on in the background.

use super::{Block, Record};
use crate::read::formats::agents::claude_code::background;
use crate::read::formats::agents::claude_code::facts::{Fact, Reply};
use crate::read::formats::extract::Extraction;
use crate::read::formats::pairing::facts::{Answer, Failed};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::timestamps::timestamp_ms;
use crate::scan::json::Text;
use crate::table::StoppedBy;

impl Record<'_> {
    pub(super) fn reply(
        &self,
        block: &Block<'_>,
        at_ms: Option<u64>,
        out: &Extraction<'_, Fact>,
    ) -> Reply {
        let (result, opening) =
            (&self.tool_use_result, block.content.texts().next().unwrap_or_default().spelling());
        let begins = if result.background_task_id != "" {
            Some((Id::of(result.background_task_id.spelling()), true))
        } else if result.is_async {
            Some((Id::of(result.agent_id.spelling()), false))
        } else {
            background::announced_task(opening).map(|task| (task, true))
        };
        let decider = self.permission_decision.source;
        let has_news = [&b"<retrieval_status>"[..], b"<task_", b"<status>"]
            .iter()
            .any(|tag| opening.starts_with(tag));
        Reply {
            run: out.run_of_session(self.session_id),
            call: Id::given(block.tool_use_id.spelling()),
            answer: Answer {
                at_ms,
                stated_ms: None,
                is_guess: false,
                is_found: out.finds_in_result(block.content.texts()),
                whole: out.whole_result(block.content.texts()),
                was_held_back: false,
                text_bytes: block.content.text_bytes(out),
                digest: block.content.digest(out),
                failure: failure(block).map(|failed| failed.stopped_by(self.denier())),
                work_ms: result
                    .duration_ms
                    .unsigned()
                    .or_else(|| result.duration_seconds.thousandths()),
            },
            is_from_user: self.r#type == "user",
            is_tool_error: opening.starts_with(b"<tool_use_error>"),
            is_allowed_by_setting: (decider != "")
                .then_some(decider == "config" || decider == "hook"),
            begins,
            news: has_news.then(|| {
                Box::new(background::news_in(&block.content.joined().unwrap_or_default(), at_ms))
            }),
        }
    }

    /// Says who denied a call. A refusal in the user's own words is marked as a rule's, and only its
    /// decision tells it apart.
    fn denier(&self) -> Option<StoppedBy> {
        if matches!(self.permission_decision.source.spelling(), b"user_reject" | b"user_abort") {
            return Some(StoppedBy::User);
        }
        match self.tool_denial_kind.spelling() {
            b"" => None,
            b"user-rejected" | b"interrupted" => Some(StoppedBy::User),
            b"cancelled" => Some(StoppedBy::Harness),
            // So far these are `permission-rule` and the three of `automode`.
            _ => Some(StoppedBy::Policy),
        }
    }

    pub(super) fn notifications(&self, text: Text<'_>, out: &mut Extraction<'_, Fact>) {
        if text.spelling().starts_with(b"<task-notification>") {
            for (task, news) in
                background::notifications(&text.decode(), timestamp_ms(self.timestamp))
            {
                let run = out.run_of_session(self.session_id);
                out.push(Fact::Notification { run, task, news: Box::new(news) });
            }
        }
    }
}

fn failure(block: &Block<'_>) -> Option<Failed> {
    if block.is_error {
        let text = block.content.joined();
        return Some(Failed::new(text.as_deref().map(|text| {
            let inner = text.strip_prefix("<tool_use_error>");
            inner.map_or(text, |inner| inner.strip_suffix("</tool_use_error>").unwrap_or(inner))
        })));
    }
    if block.r#type == "tool_result" {
        return None;
    }
    // A tool that the provider ran has no flag, so its codes decide.
    let part = block.content.list().first()?;
    match (part.error_code, part.return_code) {
        (Some(code), _) => Some(Failed::new(Some(&code.decode()))),
        (None, 0) => None,
        (None, code) => Some(Failed::with_exit_code(code, "")),
    }
}
