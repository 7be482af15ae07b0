//! The secrets in what a fold has gathered. Every report and snapshot is made from [`Fold::finish`].

use std::borrow::Cow;

use super::tools::Tools;
use super::{
    Call, Cause, CostlyRun, Detail, Exhibit, Fold, Groups, HookTime, Prompt, Repeat, Streak,
};
use crate::error::Result;
use crate::table::cause::{self, CauseKind};
use crate::table::secrets::{Mask, Secrets, masked};

impl Fold {
    /// Ends a detailed fold. Unless it shows secrets, the tools, subtools and groups whose names differ only
    /// in a secret become one. So a snapshot, which cannot tell them apart, has the rows of its trace.
    pub(crate) fn finish(&mut self) -> Result<Detail> {
        let mut detail = self.take_detail()?;
        detail.close_runs();
        if self.secrets == Secrets::Masked {
            self.mask_tools(&mut detail)?;
            detail.groups = detail.groups.map(masked_groups);
        }
        Ok(detail)
    }

    fn mask_tools(&mut self, detail: &mut Detail) -> Result<()> {
        let tools = self.tools.iter().map(|(name, _)| name);
        let mut names = tools.chain(detail.subtools.keys().map(|(_, label)| &**label));
        if names.all(|name| matches!(masked(name), Cow::Borrowed(_))) {
            return Ok(());
        }
        drop(names);
        let (mut tools, mut slots) = (Tools::default(), Vec::with_capacity(self.tools.len()));
        for ((name, tally), profile) in self.tools.iter().zip(std::mem::take(&mut detail.tools)) {
            let slot = tools.slot(&masked(name))?;
            tools.tally_mut(slot).merge(tally);
            detail.tools.resize_with(tools.len(), Default::default);
            detail.tools[slot].merge(&profile);
            slots.push(slot);
        }
        for ((slot, label), (tally, profile)) in std::mem::take(&mut detail.subtools) {
            let sums = detail.subtools.entry((slots[slot], masked(&label).into())).or_default();
            sums.0.merge(&tally);
            sums.1.merge(&profile);
        }
        self.tools = tools;
        self.failures.move_to_slots(&slots)
    }
}

fn masked_groups(groups: Groups) -> Groups {
    let mask = |values: &[Option<&str>]| -> Vec<Option<String>> {
        let named = groups.by.keys.iter().zip(values);
        named.map(|(key, value)| Some(Secrets::Masked.value(&key.name, (*value)?).into())).collect()
    };
    let has_secret = |values: Vec<Option<&str>>| {
        let mut named = groups.by.keys.iter().zip(values);
        named.any(|(key, value)| value.is_some_and(|it| Secrets::Masked.value(&key.name, it) != it))
    };
    if !groups.iter().filter_map(|(values, _)| values).any(has_secret) {
        return groups;
    }
    let mut masked = Groups::new(groups.by.clone());
    masked.may_lack_calls = groups.may_lack_calls;
    for (values, group) in groups.iter() {
        let values = values.map(|values| mask(&values));
        masked.add(values.as_ref().map(|values| values.iter().map(Option::as_deref)), group);
    }
    masked
}

impl Cause {
    /// Makes the pattern again from the example, if that has a secret.
    pub(crate) fn remake_pattern(&mut self, secrets: Secrets) {
        if let Some(example) = &self.example
            && self.kind == CauseKind::Failure
            && matches!(masked(example), Cow::Owned(_))
        {
            self.cause = cause::pattern(example, secrets);
        }
    }
}

impl Mask for Cause {
    fn mask(&mut self) {
        self.remake_pattern(Secrets::Masked);
        let Self {
            tool,
            example,
            excerpt,
            exhibits,
            cause: _,
            id: _,
            kind: _,
            count: _,
            total_duration_ms: _,
            work_ms: _,
            runs: _,
            files: _,
            lower_bound: _,
            position: _,
        } = self;
        [tool, example, excerpt].into_iter().for_each(Mask::mask);
        exhibits.mask();
    }
}

/// Implements [`Mask`] for a row from the list of its texts, and the list of all its other fields.
macro_rules! mask_fields {
    ($row:ty: $($text:ident),+; $($other:ident),*) => {
        impl Mask for $row {
            fn mask(&mut self) {
                let Self { $($text,)+ $($other: _,)* } = self;
                $(Mask::mask($text);)+
            }
        }
    };
}

// A streak's cause is a pattern, which is made from a masked message.
mask_fields!(Streak: tool, subtool;
    cause, errors, total_duration_ms, input_tokens, output_tokens, position);
mask_fields!(Repeat: tool, subtool, session, argument;
    count, total_duration_ms, carried_tokens, carried_cost, position);
mask_fields!(Call: tool, subtool, argument;
    started_at_ms, duration_ms, waiting_ms, status, spent_on, context_bytes, carried_tokens, unknown,
    position);
mask_fields!(Exhibit: run, name, subtool, text;
    started_at_ms, duration_ms, tokens, cost_usd, position);
mask_fields!(CostlyRun: run, title;
    started_at_ms, duration_ms, calls, errors, input_tokens, output_tokens, cost);
mask_fields!(Prompt: text;
    prompt, started_at_ms, duration_ms, turns, failed_turns, calls, errors, open_calls, input_tokens,
    output_tokens, cost, peak_input_tokens, compactions, position);
mask_fields!(HookTime: hook; count, total_duration_ms);
