//! Keeps the server to the folders that it was allowed.

use std::path::{Component, Path, PathBuf};

use crate::error::{Error, Result};
use crate::read::files::LocalLogs;
use crate::scan::input::expand_home;

#[derive(Debug)]
pub struct Sandbox {
    /// Canonical.
    allowed: Vec<PathBuf>,
    /// The usual places of logs are allowed too.
    pub is_local: bool,
}

impl Sandbox {
    pub fn new(allowed: &[impl AsRef<Path>]) -> Result<Self> {
        let root = |folder: &Path| {
            let root =
                expand_home(folder).canonicalize().and_then(|root| root.read_dir().map(|_| root));
            root.map_err(|cause| {
                Error::io("open the allowed folder", cause).in_file(&folder.display().to_string())
            })
        };
        Ok(Self {
            is_local: false,
            allowed: allowed.iter().map(|folder| root(folder.as_ref())).collect::<Result<_>>()?,
        })
    }

    pub fn allows_files(&self) -> bool {
        self.is_local || !self.allowed.is_empty()
    }

    /// Agents make new folders while the server runs, so their places are looked up each time.
    pub fn roots(&self) -> Vec<PathBuf> {
        let local = self.is_local.then(|| LocalLogs::find().roots());
        self.allowed.iter().cloned().chain(local.into_iter().flatten()).collect()
    }

    /// The canonical path of a regular file or a folder within a root. A relative path is tried in
    /// each root, then in the working directory. Every refusal reads the same, whatever exists.
    pub fn resolve(&self, path: &str) -> Result<PathBuf> {
        let path = expand_home(Path::new(path));
        let roots = self.roots();
        let bases = roots.iter().cloned().chain(std::env::current_dir());
        bases
            .filter_map(|base| without_parents(&base.join(&path)).canonicalize().ok())
            .find(|path| {
                roots.iter().any(|root| path.starts_with(root)) && (path.is_file() || path.is_dir())
            })
            .ok_or_else(|| {
                Error::invalid(format!(
                    "the path is not a file or folder inside the allowed folders: {}",
                    self.describe()
                ))
            })
    }

    pub fn describe(&self) -> String {
        let local = self.is_local.then(|| "the usual places of coding agents' logs".to_owned());
        self.allowed
            .iter()
            .map(|root| root.display().to_string())
            .chain(local)
            .collect::<Vec<_>>()
            .join(", ")
    }
}

/// Resolves `..` by the text alone. Left to the system, `/secret/../allowed` would tell whether
/// `/secret` exists.
fn without_parents(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(resolved.pop()),
            other => resolved.push(other),
        }
    }
    resolved
}
