//! Keeps the server to the folders that it was allowed.

use std::path::{Component, Path, PathBuf};

use crate::error::{Error, Result};

#[derive(Debug)]
pub struct Sandbox {
    /// Canonical.
    pub roots: Vec<PathBuf>,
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
            roots: allowed.iter().map(|folder| root(folder.as_ref())).collect::<Result<_>>()?,
        })
    }

    /// The canonical path of a regular file or a folder within a root. A relative path is tried in
    /// each root, then in the working directory. Every refusal reads the same, whatever exists.
    pub fn resolve(&self, path: &str) -> Result<PathBuf> {
        let path = expand_home(Path::new(path));
        let bases = self.roots.iter().cloned().chain(std::env::current_dir());
        bases
            .filter_map(|base| without_parents(&base.join(&path)).canonicalize().ok())
            .find(|path| {
                self.roots.iter().any(|root| path.starts_with(root))
                    && (path.is_file() || path.is_dir())
            })
            .ok_or_else(|| {
                Error::invalid(format!(
                    "the path is not a file or folder inside the allowed folders: {}",
                    self.describe()
                ))
            })
    }

    pub fn describe(&self) -> String {
        self.roots.iter().map(|root| root.display().to_string()).collect::<Vec<_>>().join(", ")
    }
}

/// No shell stands between a client's config, or a model, and us.
fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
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
