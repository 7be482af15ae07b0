//! Who may read an output. A file is private to its owner when it is made, and is opened to others here,
//! once its group is known and before anything is written to it.

#[cfg(not(unix))]
pub use other::Access;
#[cfg(unix)]
pub use unix::Access;

#[cfg(unix)]
mod unix {
    use std::collections::{BTreeSet, HashSet};
    use std::fs::{File, Metadata, Permissions};
    use std::io;
    use std::os::fd::AsFd;
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
    use std::path::{Path, PathBuf};

    use rustix::fs::Mode;

    const READ: u32 = 0o4;
    const SEARCH: u32 = 0o1;
    const OF_GROUP: u32 = 0o070;
    const OF_OTHERS: u32 = 0o007;

    /// Whom a file lets read it, or a folder reach into it, beside its owner.
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    struct Gate {
        group: u32,
        admits_group: bool,
        admits_others: bool,
    }

    /// The gates that a reader of the output must be able to pass.
    pub struct Access(BTreeSet<Gate>);

    impl Gate {
        fn of(metadata: &Metadata, permission: u32) -> Self {
            Self {
                group: metadata.gid(),
                admits_group: metadata.mode() & permission << 3 != 0,
                admits_others: metadata.mode() & permission != 0,
            }
        }

        /// The bits of a mode that a file of `group` must not have. If the groups differ, anyone may be
        /// in one and not in the other.
        fn forbidden_bits(&self, group: u32) -> u32 {
            let admits_all = self.admits_group && self.admits_others;
            let bits = |is_admitted, bits| if is_admitted { 0 } else { bits };
            match self.group == group {
                true => bits(self.admits_group, OF_GROUP) | bits(self.admits_others, OF_OTHERS),
                false => bits(admits_all, OF_GROUP | OF_OTHERS),
            }
        }
    }

    impl Access {
        pub const ANY: Self = Self(BTreeSet::new());

        /// A private folder protects the files in it, unless the output is within that folder too. A pipe
        /// says nothing of who may read what comes through it.
        pub fn of(files: &[PathBuf], reads_stdin: bool, output_folder: &Path) -> Self {
            let stdin =
                || File::from(io::stdin().as_fd().try_clone_to_owned().ok()?).metadata().ok();
            let named = files.iter().filter_map(|file| file.metadata().ok());
            let inputs = named.chain(reads_stdin.then(stdin).flatten()).filter(Metadata::is_file);
            let mut gates: BTreeSet<_> = inputs.map(|input| Gate::of(&input, READ)).collect();

            let output_folder = output_folder.canonicalize().unwrap_or_default();
            let resolved = |file: &PathBuf| {
                if file.is_symlink() {
                    file.canonicalize().ok()
                } else {
                    std::path::absolute(file).ok()
                }
            };
            // On Linux, this is a link to the file that the shell has opened.
            let stdin = reads_stdin.then(|| PathBuf::from("/dev/stdin"));
            let files =
                files.iter().chain(&stdin).filter(|file| file.is_file()).filter_map(resolved);
            let folders: HashSet<_> =
                files.filter_map(|file| Some(file.parent()?.to_owned())).collect();
            for folder in folders.iter().filter_map(|folder| folder.canonicalize().ok()) {
                let own = folder.ancestors().take_while(|above| !output_folder.starts_with(above));
                gates.extend(own.filter_map(|own| Some(Gate::of(&own.metadata().ok()?, SEARCH))));
            }
            Self(gates)
        }

        /// Gives `file` the permissions of the one that it replaces, or those of any new file, less what
        /// the gates forbid.
        pub fn grant(&self, file: &File, replaced: Option<&Metadata>) -> io::Result<()> {
            let mut mode = replaced.map_or_else(|| 0o666 & !umask(), MetadataExt::mode);
            // Only a member of a group can give a file to it.
            if let Some(replaced) = replaced
                && fchown(file, None, Some(replaced.gid())).is_err()
            {
                mode &= !Gate::of(replaced, READ).forbidden_bits(file.metadata()?.gid());
            }
            let group = file.metadata()?.gid();
            let mode = self.0.iter().fold(mode, |mode, gate| mode & !gate.forbidden_bits(group));
            match file.set_permissions(Permissions::from_mode(mode)) {
                // Some file systems have no permissions to set.
                Err(cause) if is_refusal(&cause) => Ok(()),
                result => result,
            }
        }
    }

    fn is_refusal(cause: &io::Error) -> bool {
        matches!(cause.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported)
    }

    /// The mask can be read only by setting it, so it is stricter for a moment.
    fn umask() -> u32 {
        let mask = rustix::process::umask(Mode::RWXG | Mode::RWXO);
        rustix::process::umask(mask);
        // Its type is narrower on some systems.
        u64::from(mask.as_raw_mode()) as u32
    }
}

/// Elsewhere, a new file takes its permissions from its folder.
#[cfg(not(unix))]
mod other {
    use std::fs::{File, Metadata};
    use std::io;
    use std::path::{Path, PathBuf};

    pub struct Access;

    impl Access {
        pub const ANY: Self = Self;

        pub fn of(_files: &[PathBuf], _reads_stdin: bool, _output_folder: &Path) -> Self {
            Self
        }

        pub fn grant(&self, file: &File, replaced: Option<&Metadata>) -> io::Result<()> {
            replaced.map_or(Ok(()), |replaced| file.set_permissions(replaced.permissions()))
        }
    }
}
