//! What calls can be grouped and filtered by.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;

use super::rules::Field;
use super::tool_name::server_of;
use super::{Batch, Label, Note, RUN_NAME, Reward, Row, ScopeId, Turn, Wanted, Zone};
use crate::error::{Error, Result};
use crate::limits;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    pub name: String,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    /// A part of the scope: one of its own five, or any other field or attribute.
    Part,
    /// A field of that name, or else the MCP server in the tool's name.
    Server,
    Tool,
    Subtool,
    Format,
    File,
    Day,
    /// Any other field that we read for ourselves, such as `status`.
    Own,
    /// The name of the run, whatever fields there are.
    RunName,
    /// Each kind from here on is a field of its name, or else is worked out.
    Hour,
    Week,
    Month,
    Repo,
    Reward,
    Path,
    Run,
    Prompt,
}

/// A call, or a turn, as far as keys see it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub scope: ScopeId,
    pub at_ms: Option<u64>,
    /// The number of the latest prompt, or 0 for none.
    pub prompt: u32,
    pub call: Option<&'a Row>,
}

impl<'a> Subject<'a> {
    #[inline]
    pub fn of_call(batch: &Batch, row: &'a Row) -> Self {
        let at_ms = batch.start_and_failure(row).map(|(at_ms, _)| at_ms);
        Self { scope: row.scope, at_ms, prompt: batch.links(row).prompt, call: Some(row) }
    }

    pub fn of_scope(scope: ScopeId, at_ms: Option<u64>) -> Self {
        Self { scope, at_ms, prompt: 0, call: None }
    }
}

impl Turn {
    pub fn subject(&self) -> Subject<'static> {
        Subject { prompt: self.prompt, ..Subject::of_scope(self.scope, self.at_ms) }
    }
}

impl Note {
    pub fn subject(&self) -> Subject<'static> {
        Subject { prompt: self.prompt, ..Subject::of_scope(self.scope, self.at_ms) }
    }
}

impl Batch {
    /// Yields all that the batch has beside its calls.
    pub fn others<'a>(&self) -> impl Iterator<Item = Subject<'a>> {
        let turns = self.turns.iter().map(|turn| -> Subject<'a> { turn.subject() });
        turns.chain(self.notes.iter().map(|note| -> Subject<'a> { note.subject() }))
    }
}

impl Key {
    pub fn new(name: &str) -> Result<Self> {
        let name = name.trim();
        let kind = match name {
            _ if !(1..=limits::KEY_BYTES).contains(&name.len()) => {
                return Err(Error::invalid("a key must have 1 to 255 bytes"));
            }
            "server" => Kind::Server,
            "tool" => Kind::Tool,
            "subtool" => Kind::Subtool,
            "format" => Kind::Format,
            "file" => Kind::File,
            "day" => Kind::Day,
            "hour" => Kind::Hour,
            "week" => Kind::Week,
            "month" => Kind::Month,
            "repo" => Kind::Repo,
            "reward" => Kind::Reward,
            "path" => Kind::Path,
            "run" => Kind::Run,
            "prompt" => Kind::Prompt,
            _ if Field::from_key(name.as_bytes()).is_some() => Kind::Own,
            _ => Kind::Part,
        };
        Ok(Self { name: name.to_owned(), kind })
    }

    pub fn of_run_name() -> Self {
        Self { name: RUN_NAME.to_owned(), kind: Kind::RunName }
    }

    /// Whether a field of this key's name gives its value.
    pub fn may_be_field(&self) -> bool {
        !matches!(
            self.kind,
            Kind::Tool
                | Kind::Subtool
                | Kind::Format
                | Kind::File
                | Kind::Day
                | Kind::Own
                | Kind::RunName
        )
    }

    /// Adds what a parser must read for this key.
    pub fn add_wants(&self, wanted: Wanted) -> Wanted {
        // A root's session, model and agent are not those of every span below it.
        let inherits = self.may_be_field() && !matches!(&*self.name, "session" | "model" | "agent");
        let wanted = Wanted {
            inherits: wanted.inherits || inherits,
            turns: wanted.turns || self.kind == Kind::Prompt,
            ..wanted
        };
        let wanted =
            if inherits || self.kind == Kind::RunName { wanted.with_runs() } else { wanted };
        let sources: &[&str] = match self.kind {
            Kind::Repo => &["project"],
            Kind::Reward => &["outcome"],
            _ => &[],
        };
        let field = self.may_be_field().then_some(&*self.name);
        wanted.with_parts(field.into_iter().chain(sources.iter().copied()))
    }

    /// Whether the key is nothing but a field.
    pub fn is_users_own(&self) -> bool {
        self.kind == Kind::Part
    }

    /// Whether only calls have this key, and turns do not.
    pub fn is_of_calls(&self) -> bool {
        matches!(self.kind, Kind::Server | Kind::Tool | Kind::Subtool | Kind::Own)
    }

    /// Whether a test of this key can drop a call and keep the turn that made it.
    pub fn picks_calls(&self) -> bool {
        self.is_of_calls() || self.kind == Kind::Path
    }

    /// Whether this key's value can differ between two calls of one subtool that follow each other.
    pub fn is_of_outcome(&self) -> bool {
        self.kind == Kind::Own
    }

    pub fn note_on_absence(&self) -> String {
        format!("nothing in the trace has the key {:?}", self.name)
    }

    /// Whether the key's value is a stretch of time, which depends on the zone.
    pub fn is_of_calendar(&self) -> bool {
        matches!(self.kind, Kind::Hour | Kind::Day | Kind::Week | Kind::Month)
    }

    pub fn value<'b>(
        &self,
        of: Subject<'_>,
        batch: &'b Batch,
        zone: &Zone,
    ) -> Option<Cow<'b, str>> {
        if self.may_be_field() {
            let field = batch.part(of.scope, &self.name).map(Cow::Borrowed);
            if let Some(value) = field.or_else(|| in_folders(&batch.heading.file, &self.name)) {
                return Some(value);
            }
        }
        let time_up_to =
            |example: &str| Some(zone.date_and_time(of.at_ms?)?[..example.len()].to_owned());
        let value: Cow<'_, str> = match self.kind {
            Kind::Part | Kind::Path => return None,
            Kind::Server => server_of(&batch.labels[of.call?.tool])?.into(),
            Kind::Run | Kind::RunName => batch.run_name(of.scope)?.into(),
            Kind::Prompt => Some(of.prompt).filter(|&number| number > 0)?.to_string().into(),
            Kind::Hour => (time_up_to("2026-01-01 00:")? + "00").into(),
            Kind::Week => zone.week(of.at_ms?)?.into(),
            Kind::Month => time_up_to("2026-01")?.into(),
            Kind::Repo => without_worktree(batch.part(of.scope, "project")?).into(),
            Kind::Reward => Reward::of(batch.part(of.scope, "outcome")?)?.to_string().into(),
            Kind::Tool => batch.labels[of.call?.tool].into(),
            Kind::Subtool => batch.labels.get(of.call?.subtool)?.into(),
            Kind::Format => batch.heading.format.into(),
            Kind::File => (*batch.heading.file).into(),
            Kind::Day => time_up_to("2026-01-01")?.into(),
            Kind::Own => {
                let event = serde_json::to_value(batch.event(of.call?)).ok()?;
                let is_unknown = event["unknown"]
                    .as_array()
                    .is_some_and(|keys| keys.contains(&self.name.as_str().into()));
                let value = event.get(&self.name).filter(|_| !is_unknown)?;
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                text[..text.floor_char_boundary(limits::SCOPE_BYTES)].to_owned().into()
            }
        };
        Some(value).filter(|value| !value.is_empty())
    }
}

/// Finds a key in the innermost folder that is named `KEY=VALUE`, as Hive and Spark partition a table.
fn in_folders<'a>(file: &'a str, key: &str) -> Option<Cow<'a, str>> {
    let mut folders = file.rsplit(std::path::is_separator).skip(1);
    let value = folders.find_map(|folder| folder.strip_prefix(key)?.strip_prefix('='))?;
    let is_null = value.is_empty() || value == "__HIVE_DEFAULT_PARTITION__";
    (!is_null).then(|| percent_encoding::percent_decode_str(value).decode_utf8_lossy())
}

/// Claude Code keeps a project's worktrees within the project.
fn without_worktree(project: &str) -> &str {
    for folder in ["/.claude/worktrees/", r"\.claude\worktrees\"] {
        if let Some((repo, name)) = project.rsplit_once(folder)
            && !name.trim_end_matches(['/', '\\']).contains(['/', '\\'])
        {
            return repo;
        }
    }
    project
}

/// Remembers something that follows from the values of some keys, within one batch. Most calls
/// differ from an earlier one in nothing that the keys look at.
pub struct Memo<'a, T> {
    keys: &'a [Key],
    zone: &'a Zone,
    /// A bit for each kind among the keys.
    kinds: u32,
    looks_at_scope: bool,
    known: HashMap<(ScopeId, Label, Label, u64, u32, bool), T>,
    /// This stands for `known` where every key is a part of the scope. Its first is for no scope.
    of_scope: Vec<Option<T>>,
    last_day: Range<u64>,
}

impl<'a, T: Copy> Memo<'a, T> {
    pub fn new(keys: &'a [Key], zone: &'a Zone) -> Self {
        let kinds = keys.iter().fold(0, |kinds, key| kinds | 1 << key.kind as u32);
        let looks_at_scope = keys.iter().any(|key| key.may_be_field() || key.kind == Kind::RunName);
        Self {
            keys,
            zone,
            kinds,
            looks_at_scope,
            known: HashMap::default(),
            of_scope: Vec::new(),
            last_day: 0..0,
        }
    }

    /// `work_out` gets a value for each key.
    #[inline]
    pub fn get(
        &mut self,
        of: Subject<'_>,
        batch: &Batch,
        work_out: impl FnOnce(&mut dyn Iterator<Item = Option<Cow<'_, str>>>) -> T,
    ) -> T {
        let (keys, zone) = (self.keys, self.zone);
        let work_out = || work_out(&mut keys.iter().map(|key| key.value(of, batch, zone)));
        let has = |kind: Kind| self.kinds >> kind as u32 & 1 == 1;
        if has(Kind::Own) {
            return work_out();
        }
        if self.kinds == 1 << Kind::Part as u32 {
            self.of_scope.resize(batch.scopes.len() + 1, None);
            let slot = of.scope.slot();
            return *self.of_scope[slot].get_or_insert_with(work_out);
        }
        let only_if =
            |is_seen, label: Option<Label>| label.filter(|_| is_seen).unwrap_or(Label::NONE);
        let scope = only_if(self.looks_at_scope, Some(of.scope));
        let tool = only_if(has(Kind::Tool) || has(Kind::Server), of.call.map(|row| row.tool));
        let subtool = only_if(has(Kind::Subtool), of.call.map(|row| row.subtool));
        let has_days = has(Kind::Day) || has(Kind::Week) || has(Kind::Month);
        let stretch = of.at_ms.filter(|_| has_days || has(Kind::Hour)).and_then(|at_ms| {
            // In some zones an hour does not begin with one of UTC, but a minute always does.
            if has(Kind::Hour) {
                return Some(at_ms / 60_000);
            }
            if !self.last_day.contains(&at_ms) {
                self.last_day = zone.day(at_ms)?;
            }
            Some(self.last_day.start)
        });
        let prompt = if has(Kind::Prompt) { of.prompt } else { 0 };
        let signature =
            (scope, tool, subtool, stretch.unwrap_or(u64::MAX), prompt, of.call.is_some());
        *self.known.entry(signature).or_insert_with(work_out)
    }
}
