//! What rows can be grouped and filtered by: a column of any table, a field, or something worked out.

use std::borrow::Cow;
use std::sync::Arc;

use super::prices::PricedBatch;
use super::tool_name::server_of;
use super::{
    AnyRow, Column, KeySearch, RUN_NAME, Reward, Subject, Table, Unit, Wanted, Zone, is_built_in,
};
use crate::error::{Error, Result};
use crate::limits;

#[derive(Clone, Debug)]
pub struct Key {
    pub name: String,
    pub(super) kind: Kind,
    /// Only a key of the user's own has one.
    search: Option<Arc<KeySearch>>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    /// A part of the scope: one of its own five, or any other field or attribute.
    Part,
    Tool,
    Subtool,
    Format,
    File,
    Day,
    /// The name of the run, whatever fields there are.
    RunName,
    /// A column of the listed table, or of one below it.
    Column(&'static Column),
    /// A column of a table above the listed one. Where that has no value, a field of its name gives one.
    Joined(&'static Column),
    /// Each kind from here on is a field of its name, or else is worked out.
    Server,
    Minute,
    Hour,
    Week,
    Month,
    Repo,
    Reward,
    Path,
    Run,
    Prompt,
}

/// The keys that are neither columns nor mere fields.
const WORKED_OUT: [(&str, Kind); 15] = [
    ("run", Kind::Run),
    ("repo", Kind::Repo),
    ("reward", Kind::Reward),
    ("prompt", Kind::Prompt),
    ("server", Kind::Server),
    ("tool", Kind::Tool),
    ("subtool", Kind::Subtool),
    ("path", Kind::Path),
    ("format", Kind::Format),
    ("file", Kind::File),
    ("minute", Kind::Minute),
    ("hour", Kind::Hour),
    ("day", Kind::Day),
    ("week", Kind::Week),
    ("month", Kind::Month),
];
/// This start makes a name that of a field, though a column or one of those keys has it too.
const OF_FIELD: &str = "field.";

impl Key {
    /// A name that several tables have is the column of `listed`, unless it begins as in `run.error`.
    pub fn new(name: &str, listed: Table) -> Result<Self> {
        let name = name.trim();
        if !(1..=limits::KEY_BYTES).contains(&name.len()) {
            return Err(Error::usage("a key must have 1 to 255 bytes"));
        }
        let of_column = |column: &'static Column| match column.table() > listed {
            true => Kind::Joined(column),
            false => Kind::Column(column),
        };
        let qualified = Table::ALL
            .into_iter()
            .find_map(|table| table.column(name.strip_prefix(table.noun())?.strip_prefix('.')?));
        // A call shares its built-in keys with its turn and its run, so a test of those chooses among all three.
        // Only a run may have several values for one, of which its column has the first or the last.
        let own = listed.column(name).filter(|_| listed == Table::Runs);
        let built_in = || {
            let worked_out = WORKED_OUT.iter().find(|(known, _)| *known == name);
            worked_out.map(|&(_, kind)| kind).or(is_built_in(name).then_some(Kind::Part))
        };
        let other =
            || [listed].iter().chain(&Table::ALL).find_map(|it| it.column(name)).map(of_column);
        let kind = qualified.or(own).map(of_column).or_else(built_in).or_else(other);
        let search = kind.is_none().then(|| KeySearch::new(name).into());
        Ok(Self { name: name.to_owned(), kind: kind.unwrap_or(Kind::Part), search })
    }

    pub fn of_run_name() -> Self {
        Self { name: RUN_NAME.to_owned(), kind: Kind::RunName, search: None }
    }

    /// Yields the built-in keys, without the columns.
    pub fn built_in() -> impl Iterator<Item = &'static str> {
        let parts = super::Scope::KEYS.into_iter().chain(super::BUILT_IN_FIELDS);
        let is_plain = |name: &&str| WORKED_OUT.iter().all(|(known, _)| known != name);
        parts.filter(is_plain).chain(WORKED_OUT.map(|(name, _)| name))
    }

    /// The name of the field that can give its value.
    pub fn field(&self) -> Option<&str> {
        match self.kind {
            Kind::Tool | Kind::Subtool | Kind::Format | Kind::File | Kind::Day => None,
            Kind::RunName | Kind::Column(_) => None,
            Kind::Part => {
                let is_taken = |name: &&str| {
                    Table::ALL.iter().any(|it| it.column(name).is_some())
                        || WORKED_OUT.iter().any(|(known, _)| known == name)
                };
                self.name.strip_prefix(OF_FIELD).filter(is_taken).or(Some(&self.name))
            }
            _ => Some(&self.name),
        }
    }

    /// For a column of runs, the field or folder that gives calls the same key, and so must choose runs too.
    pub fn field_beside_column(&self) -> Option<Self> {
        let column =
            self.column().filter(|it| it.table() == Table::Runs && it.name == self.name)?;
        // A call's number is not its run's, unless it is the reward.
        let is_of_run = !column.unit.is_numeric() || column.unit == Unit::Reward;
        Self::new(&self.name, Table::Calls).ok()?.field().filter(|_| is_of_run)?;
        Some(Self { name: [OF_FIELD, &self.name].concat(), kind: Kind::Part, search: None })
    }

    /// Whether a field of the key's name wins over the column of that name.
    pub fn prefers_field(&self) -> bool {
        WORKED_OUT.iter().any(|(known, _)| *known == self.name)
    }

    pub fn column(&self) -> Option<&'static Column> {
        if let Kind::Column(column) | Kind::Joined(column) = self.kind {
            Some(column)
        } else {
            None
        }
    }

    /// The one table whose rows have the key. Most keys are of a scope, which rows of all tables have.
    pub fn table(&self) -> Option<Table> {
        let is_of_calls = matches!(self.kind, Kind::Server | Kind::Tool | Kind::Subtool);
        self.column().map(Column::table).or(is_of_calls.then_some(Table::Calls))
    }

    pub fn unit(&self) -> Unit {
        match self.kind {
            Kind::Column(column) | Kind::Joined(column) => column.unit,
            Kind::Reward => Unit::Reward,
            Kind::Prompt => Unit::Count,
            // The end of a path, or of a session named after one, is what tells it from others.
            _ if matches!(&*self.name, "project" | "file" | "path" | "session") => Unit::Path,
            _ if self.is_users_own() && !self.name.contains("version") => Unit::Field,
            _ => Unit::Name,
        }
    }

    /// Adds what a parser must read for this key.
    pub fn add_wants(&self, mut wanted: Wanted) -> Wanted {
        if let Some(column) = self.column() {
            wanted = wanted.with_column(column.table(), column.name);
        }
        if let Kind::Joined(column) = self.kind {
            wanted.joined.push((column.table(), column.name));
            wanted.settles_events |= column.table() == Table::Runs;
        }
        wanted.searches.extend(self.search.clone());
        // A root's session, model and agent are not those of every span below it.
        let inherits = self.field().is_some_and(|it| !matches!(it, "session" | "model" | "agent"));
        wanted.inherits |= inherits;
        wanted.turns |= matches!(self.kind, Kind::Prompt);
        if inherits || matches!(self.kind, Kind::RunName) {
            wanted = wanted.with_runs();
        }
        let source = match self.kind {
            Kind::Repo => Some("project"),
            Kind::Reward => Some("outcome"),
            _ => None,
        };
        wanted.with_parts(self.field().into_iter().chain(source))
    }

    /// Whether the key is nothing but a field that we have no name for.
    pub fn is_users_own(&self) -> bool {
        self.search.is_some()
    }

    /// Whether a test of this key can drop a call and keep the turn that made it.
    pub fn picks_calls(&self) -> bool {
        self.table() == Some(Table::Calls) || matches!(self.kind, Kind::Path)
    }

    /// Whether the key's value is a stretch of time, which depends on the zone.
    pub fn is_of_calendar(&self) -> bool {
        matches!(self.kind, Kind::Minute | Kind::Hour | Kind::Day | Kind::Week | Kind::Month)
    }

    /// Whether only some inputs have the key, so that it may have been mistyped.
    pub fn may_be_absent(&self) -> bool {
        self.field().is_some() && self.column().is_none()
    }

    pub fn note_on_absence(&self) -> String {
        let nearest = self.search.as_ref().and_then(|search| {
            let columns = Table::ALL.iter().flat_map(|table| table.columns()).map(|it| it.name);
            Self::built_in().chain(columns).for_each(|name| search.offer(name));
            let noun = self.name.split('.').next().unwrap_or_default();
            let of_table =
                Table::ALL.iter().filter(|it| it.noun() == noun).flat_map(|it| it.columns());
            of_table.for_each(|column| search.offer(&format!("{noun}.{}", column.name)));
            Some(format!("; the nearest is {:?}", search.nearest()?))
        });
        format!("nothing in the trace has the key {:?}{}", self.name, nearest.unwrap_or_default())
    }

    pub fn value<'b>(
        &self,
        of: Subject<'_>,
        batch: &'b PricedBatch<'_>,
        zone: &Zone,
    ) -> Option<Cow<'b, str>> {
        let field = || {
            let name = self.field()?;
            batch
                .part(of.scope, name)
                .map(Cow::from)
                .or_else(|| in_folders(&batch.heading.file, name))
        };
        let value = match self.kind {
            Kind::Joined(_) => self.worked_out(of, batch, zone).or_else(field),
            _ => field().or_else(|| self.worked_out(of, batch, zone)),
        };
        value.filter(|value| !value.is_empty())
    }

    /// The value at some time of a key of the calendar.
    pub fn stretch_at(&self, ms: u64, zone: &Zone) -> Option<String> {
        let up_to = |example: &str| Some(zone.date_and_time(ms)?[..example.len()].to_owned());
        match self.kind {
            Kind::Minute => up_to("2026-01-01 00:00"),
            Kind::Hour => Some(up_to("2026-01-01 00:")? + "00"),
            Kind::Day => up_to("2026-01-01"),
            Kind::Week => zone.week(ms),
            Kind::Month => up_to("2026-01"),
            _ => None,
        }
    }

    fn worked_out<'b>(
        &self,
        of: Subject<'_>,
        batch: &'b PricedBatch<'_>,
        zone: &Zone,
    ) -> Option<Cow<'b, str>> {
        Some(match self.kind {
            Kind::Part | Kind::Path => return None,
            Kind::Server => server_of(&batch.labels[of.call?.tool])?.into(),
            Kind::Run | Kind::RunName => batch.run_name(of.scope)?.into(),
            Kind::Prompt => Some(of.prompt).filter(|&number| number > 0)?.to_string().into(),
            Kind::Minute | Kind::Hour | Kind::Day | Kind::Week | Kind::Month => {
                self.stretch_at(of.at_ms?, zone)?.into()
            }
            Kind::Repo => without_worktree(batch.part(of.scope, "project")?).into(),
            Kind::Reward => Reward::of(batch.part(of.scope, "outcome")?)?.to_string().into(),
            Kind::Tool => batch.labels[of.call?.tool].into(),
            Kind::Subtool => batch.labels.get(of.call?.subtool)?.into(),
            Kind::Format => batch.heading.format.into(),
            Kind::File => (*batch.heading.file).into(),
            Kind::Column(column) => column.get(AnyRow::Call(batch, of.call?)).into_spelling()?,
            Kind::Joined(column) => {
                batch.joined.as_ref()?.value((column.table(), column.name), of.key(batch))?.into()
            }
        })
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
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
pub fn without_worktree(project: &str) -> &str {
    for folder in ["/.claude/worktrees/", r"\.claude\worktrees\"] {
        if let Some((repo, name)) = project.rsplit_once(folder)
            && !name.trim_end_matches(['/', '\\']).contains(['/', '\\'])
        {
            return repo;
        }
    }
    project
}
