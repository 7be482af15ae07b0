//! What a parent's records say of its subagents.

use super::{Origin, Record, SYNTHETIC};
use crate::read::formats::agents::claude_code::facts::Fact;
use crate::read::formats::extract::Extraction;
use crate::read::formats::extract::extraction::StatedScope;
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::timestamps::timestamp_ms;
use crate::scan::json::Text;
use crate::table::Steps;

impl Record<'_> {
    /// Older versions repeat a subagent's calls and results in its parent's transcript, which may be all that
    /// is left of it. They have the same keys as in its own, and so count once.
    pub(super) fn mirror(&self, out: &mut Extraction<'_, Fact>) {
        let Some((agent_id, inner)) = self.data.of_subagent() else { return };
        let Some(inner) = inner.read::<Record<'_>>() else { return };
        let Self { session_id, cwd, version, .. } = *self;
        let inner = Record { session_id, cwd, version, agent_id, origin: Origin::Mirror, ..inner };
        self.subagent(Some(self.progressing_call), agent_id, out);
        let blocks = inner.message.content.list();
        if inner.r#type == "assistant" && inner.message.id != "" && inner.message.model != SYNTHETIC
        {
            inner.assistant(blocks, out);
        }
        for block in blocks.iter().filter(|block| block.r#type == "tool_result") {
            out.push(Fact::Reply(inner.reply(block, timestamp_ms(inner.timestamp), out)));
        }
    }

    /// Says which subagent a call has started, if kinds of agents or steps are wanted.
    pub(super) fn subagent(
        &self,
        call: Option<Text<'_>>,
        agent: Text<'_>,
        out: &mut Extraction<'_, Fact>,
    ) {
        let is_wanted =
            || out.wanted().steps > Steps::None || out.wanted().part("agent_type").is_some();
        if let Some(call) = call.filter(|_| agent != "" && is_wanted()) {
            let stated = StatedScope { session: self.session_id, agent, ..Default::default() };
            let (call, scope) = (Id::given(call.spelling()), out.scope(stated));
            out.push(Fact::Subagent { call, agent: Id::of(agent.spelling()), scope });
        }
    }
}
