//! The logs that coding agents keep on this machine.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::error::{Error, Result};
use crate::read::formats::{LOG_KINDS, extensions};
use crate::scan::input::{Entry, Input, expand_home};
use crate::scan::pool::Pool;
use crate::table::Format;
use crate::table::filter::Glob;

/// The usual places of every known agent's logs. Finding them opens no file, and lists only the
/// folders on the way to them.
#[derive(Clone, Debug)]
pub struct LocalLogs {
    places: Vec<LocalPlace>,
}

/// Where one agent keeps some of its logs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LocalPlace {
    /// The agent's format.
    pub format: Format,
    /// The place, perhaps with wildcards.
    pub pattern: PathBuf,
    /// The files and folders that are there.
    pub paths: Vec<PathBuf>,
}

impl LocalLogs {
    /// Looks under the home folder, or wherever the agents' own environment variables say.
    pub fn find() -> Self {
        let mut places: Vec<LocalPlace> = Vec::new();
        for kind in LOG_KINDS {
            for (base, rest) in kind
                .traits
                .places
                .iter()
                .filter_map(|choices| choices.iter().find_map(|it| resolve(it)))
            {
                let pattern = rest.iter().fold(base.clone(), |path, name| path.join(name));
                if places.iter().all(|place| place.pattern != pattern) {
                    let paths = rest.iter().fold(vec![base], |folders, name| {
                        folders.iter().flat_map(|folder| below(folder, name)).collect()
                    });
                    places.push(LocalPlace {
                        format: kind.format,
                        pattern,
                        paths: paths.into_iter().filter(|path| path.exists()).collect(),
                    });
                }
            }
        }
        Self { places }
    }

    /// Those that have something.
    pub fn found(&self) -> impl Iterator<Item = &LocalPlace> {
        self.places.iter().filter(|place| !place.paths.is_empty())
    }

    /// Fails, with the places that were tried, if none has a file that may be a log.
    pub fn inputs(&self) -> Result<Vec<Input<'static>>> {
        let paths = || self.found().flat_map(|place| &place.paths);
        if paths().any(|path| has_files(path)) {
            return Ok(paths().map(Input::found).collect());
        }
        let tried: Vec<_> =
            self.places.iter().map(|place| place.pattern.display().to_string()).collect();
        Err(Error::invalid(format!("no agent's logs were found; looked in {}", tried.join(", "))))
    }

    /// All that reading them may open, as canonical paths.
    #[cfg(feature = "mcp")]
    pub(crate) fn roots(&self) -> Vec<PathBuf> {
        let with_project = |format: Format, path: &PathBuf| {
            let project =
                format.log_kind().and_then(|kind| super::beside::project_file(path, kind));
            [Some(path.clone()), project.filter(|file| !file.is_symlink())]
        };
        let paths = self
            .found()
            .flat_map(|place| place.paths.iter().flat_map(|path| with_project(place.format, path)));
        paths.filter_map(|path| path?.canonicalize().ok()).collect()
    }
}

/// The path up to a place's last variable, if all of those are set, and the names after it. A variable
/// that holds an absolute path replaces what comes before it.
fn resolve(place: &'static str) -> Option<(PathBuf, Vec<&'static str>)> {
    let names: Vec<_> = place.split('/').collect();
    let (base_names, rest) =
        names.split_at(1 + names.iter().rposition(|name| name.starts_with(['$', '~']))?);
    let mut base = PathBuf::new();
    for name in base_names {
        base.push(match name.strip_prefix('$') {
            Some(variable) => {
                expand_home(Path::new(&std::env::var_os(variable).filter(|it| !it.is_empty())?))
            }
            None if *name == "~" => std::env::home_dir()?,
            None => name.into(),
        });
    }
    Some((base, rest.to_vec()))
}

/// Listing a folder asks for the length of every file, so a plain log in it is looked for first.
fn has_files(path: &Path) -> bool {
    let is_log = |file: DirEntry| {
        file.file_type().is_file() && file.path().extension().is_some_and(|it| it == "jsonl")
    };
    let listed = || Entry::list([Input::found(path)], &extensions(), None, &Pool::THIS_THREAD);
    WalkDir::new(path).into_iter().flatten().any(is_log) || listed().is_ok_and(|it| !it.is_empty())
}

fn below(folder: &Path, name: &str) -> Vec<PathBuf> {
    let Some(pattern) = Glob::new(name).ok().filter(|glob| !glob.is_plain()) else {
        return vec![folder.join(name)];
    };
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .filter(|entry| pattern.matches(&entry.file_name().to_string_lossy()))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}
