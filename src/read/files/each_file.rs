//! A quick look at many files, before any is read.

use crate::scan::input::Entry;
use crate::scan::pool::Pool;

const FILES_PER_JOB: usize = 64;
const JOBS_PER_THREAD: usize = 4;

/// Has workers look at each entry that is a regular file, and yields what they see in order. `look` gets a
/// buffer to use.
pub fn for_each_file<'e, T: Send + 'static>(
    mut entries: impl ExactSizeIterator<Item = &'e Entry>,
    pool: &Pool,
    buffer_bytes: usize,
    look: impl Fn(&Entry, &mut [u8]) -> Option<T> + Clone + Send + 'static,
) -> impl Iterator<Item = Option<T>> {
    let depth = pool.depth(JOBS_PER_THREAD);
    let per_job = (entries.len() / depth).clamp(1, FILES_PER_JOB);
    let jobs = (0..entries.len()).step_by(per_job).map(move |_| {
        let (group, look) = (Vec::from_iter(entries.by_ref().take(per_job).cloned()), look.clone());
        move || -> Vec<_> {
            let mut buffer = vec![0; buffer_bytes];
            group.iter().map(|entry| entry.is_file().then(|| look(entry, &mut buffer))?).collect()
        }
    });
    pool.in_order().results(jobs, depth).flatten()
}
