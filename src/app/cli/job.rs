//! A command that reads a trace: its request, where the trace is, and where the answer goes.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::ArgMatches;

use super::output::{Output, Sources};
use super::stop::{Stop, say};
use super::{args, progress};
use crate::app::form::{Form, Named};
use crate::app::request::{Note, Request, Verb, Weight};
use crate::error::Result;
use crate::scan::input::Input;

pub struct Job<'a> {
    pub request: Request,
    pub matches: &'a ArgMatches,
    /// The base of a comparison is the first.
    inputs: Vec<Input<'static>>,
    pub hides_progress: bool,
}

impl<'a> Job<'a> {
    pub fn new(verb: Verb, matches: &'a ArgMatches) -> Result<Self, Stop> {
        let request = Request::new(verb, args::options(verb, matches))?;
        let mut job = Self {
            request,
            matches,
            inputs: Vec::new(),
            hides_progress: matches.get_flag("quiet"),
        };
        let paths = args::paths_in_order(matches);
        let is_stdin = |path: &Path| path.as_os_str() == "-";
        if paths.iter().filter(|path| is_stdin(path)).count() > 1 {
            return Err(Stop::misuse("standard input can be read only once"));
        }
        job.inputs.extend(
            paths
                .iter()
                .map(|path| if is_stdin(path) { Input::stdin() } else { Input::path(path) }),
        );
        if job.reads_local_logs()? {
            let found = job.request.local_logs();
            job.say_notes();
            job.inputs.extend(found?);
        } else if job.inputs.is_empty() {
            job.inputs.push(Input::stdin());
        }
        Ok(job)
    }

    fn reads_local_logs(&self) -> Result<bool, Stop> {
        let (verb, paths) = (self.request.verb, self.inputs.len());
        let has_base = verb == Verb::Compare && self.request.split.is_none();
        let is_local = self.matches.get_flag("local")
            || self.request.has("last_session") && paths == usize::from(has_base);
        if has_base && paths + usize::from(is_local) != 2 {
            return Err(Stop::misuse(
                "give two paths, BASE and NEW, or BASE and --local, or one trace with --at or --split",
            ));
        }
        let is_idle = paths == 0 && !is_local && io::stdin().is_terminal();
        if is_idle && args::forms(verb).is_empty() {
            return Err(Stop::misuse("give a path, or pipe a trace in, or use --local"));
        }
        Ok(is_local || is_idle)
    }

    /// Has the request read the inputs, with a progress bar, and then says its notes.
    pub fn ask<T>(
        &mut self,
        ask: impl FnOnce(&mut Request, Vec<Input<'static>>) -> Result<T>,
    ) -> Result<T, Stop> {
        let (progress, inputs) =
            (self.request.reader.progress.clone(), std::mem::take(&mut self.inputs));
        let answer =
            progress::watch(&progress, self.hides_progress, || ask(&mut self.request, inputs));
        self.say_notes();
        Ok(answer?)
    }

    pub fn say_notes(&mut self) {
        let is_quiet = self.matches.get_flag("quiet");
        for Note { opening, text, weight } in self.request.notes.drain(..) {
            if !is_quiet || weight == Weight::Warning {
                say(&[opening, &text].concat());
            }
        }
    }

    pub fn path(&self) -> Option<&'a Path> {
        self.matches.get_one::<PathBuf>("output").map(PathBuf::as_path)
    }

    pub fn sources(&self) -> Sources<'_> {
        Sources { request: &self.request, inputs: &self.inputs }
    }

    /// Fails now, rather than after a long read, if the answer cannot be written.
    pub fn target(&self) -> Result<(Output, Form), Stop> {
        let forms = args::forms(self.request.verb);
        let chosen = self
            .matches
            .get_one::<String>("format")
            .and_then(|name| forms.iter().find(|it| it.name() == name));
        let form = match (self.path().map_or(Named::Nothing, Named::of), chosen) {
            (Named::Form(_) | Named::Nothing, Some(&form)) => form,
            (Named::Form(form), None) if forms.contains(&form) => form,
            (Named::Nothing, None) => Form::Text,
            _ => {
                return Err(self.unwritable_name(
                    &Vec::from_iter(forms.iter().map(|it| it.name())).join(", "),
                ));
            }
        };
        Ok((Output::new(self.path(), &self.sources())?, form))
    }

    /// Refuses a name for a snapshot or an archive that promises anything but JSON.
    pub fn check_stored_name(&self) -> Result<(), Stop> {
        match self.path().map_or(Named::Nothing, Named::of) {
            Named::Nothing | Named::Form(Form::Json | Form::Jsonl) => Ok(()),
            _ => Err(self.unwritable_name("JSON Lines")),
        }
    }

    fn unwritable_name(&self, forms: &str) -> Stop {
        let (path, command) =
            (self.path().unwrap_or(Path::new("")).display(), self.request.verb.name());
        Stop::misuse(&format!(
            "the name {path} asks for a form that {command} does not write; it writes {forms}, which .gz or .zst compresses"
        ))
    }
}
