//! One set of threads for a whole reading, and lines of jobs whose results come back in order.
//!
//! ```text
//!  caller ── submit ──► queue ──► workers ──► one reply channel a job ── next ──► caller
//!     └─────────── while the oldest job is not done, works on the queue too ◄───────┘
//! ```
//!
//! The caller counts as one of the threads, so a pool of one spawns nothing. It also bounds memory:
//! there are never more results than jobs that it has submitted and not yet taken. No job waits for
//! another, so the pool cannot deadlock.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender};

type Job = Box<dyn FnOnce() + Send>;

/// Clones share the threads, which end when the last clone is dropped.
#[derive(Clone)]
pub struct Pool(Option<Rc<Workers>>);

struct Workers {
    threads: usize,
    caller_helps: bool,
    /// Taken away to tell the workers to end.
    submit: Option<Sender<Job>>,
    queue: Receiver<Job>,
    spawned: RefCell<Vec<Option<JoinHandle<()>>>>,
}

impl Pool {
    /// Does each job as it is submitted.
    pub const THIS_THREAD: Self = Self(None);

    pub fn new(threads: usize, caller_helps: bool) -> Self {
        Self((threads > 1).then(|| {
            let (submit, queue) = crossbeam_channel::unbounded();
            Rc::new(Workers {
                threads,
                caller_helps,
                submit: Some(submit),
                queue,
                spawned: RefCell::default(),
            })
        }))
    }

    /// How many jobs to keep in flight, for each thread to have this many.
    pub fn depth(&self, jobs_per_thread: usize) -> usize {
        self.0.as_ref().map_or(1, |workers| workers.threads.saturating_mul(jobs_per_thread))
    }

    pub fn in_order<T>(&self) -> InOrder<T> {
        InOrder { pool: self.clone(), replies: VecDeque::new() }
    }
}

/// Every core that this process may use.
pub fn available_threads() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

pub struct InOrder<T> {
    pool: Pool,
    /// Oldest first.
    replies: VecDeque<Receiver<T>>,
}

impl<T: Send + 'static> InOrder<T> {
    pub fn in_flight(&self) -> usize {
        self.replies.len()
    }

    pub fn submit(&mut self, work: impl FnOnce() -> T + Send + 'static) {
        let (reply, result) = crossbeam_channel::bounded(1);
        // Nobody listens once the caller has stopped at an error.
        let job = move || drop(reply.send(work()));
        match &self.pool.0 {
            None => job(),
            Some(workers) => {
                // Workers start with the second job, so a small input never pays for them.
                if !self.replies.is_empty() {
                    workers.spawn_another();
                }
                let submit = workers.submit.as_ref().expect("only dropping takes it");
                submit.send(Box::new(job)).expect("the pool holds a receiver");
            }
        }
        self.replies.push_back(result);
    }

    /// Keeps `depth` of `jobs` in flight, and gives their results in order.
    #[cfg(feature = "protobuf")]
    pub fn results<Job: FnOnce() -> T + Send + 'static>(
        mut self,
        mut jobs: impl Iterator<Item = Job>,
        depth: usize,
    ) -> impl Iterator<Item = T> {
        std::iter::from_fn(move || {
            for job in jobs.by_ref().take(depth - self.in_flight()) {
                self.submit(job);
            }
            self.next()
        })
    }

    /// The result of the oldest job in flight.
    pub fn next(&mut self) -> Option<T> {
        let oldest = self.replies.pop_front()?;
        while oldest.is_empty()
            && let Some(job) = self.pool.0.as_ref().and_then(|workers| workers.job_for_caller())
        {
            job();
        }
        Some(oldest.recv().expect("a worker panicked"))
    }
}

impl Workers {
    fn job_for_caller(&self) -> Option<Job> {
        let must_help = || self.spawned.borrow().iter().all(Option::is_none);
        (self.caller_helps || must_help()).then(|| self.queue.try_recv().ok())?
    }

    fn spawn_another(&self) {
        let mut spawned = self.spawned.borrow_mut();
        if spawned.len() + 1 < self.threads {
            let queue = self.queue.clone();
            // A thread that the system refuses costs speed only: the caller does its share.
            spawned.push(
                thread::Builder::new().spawn(move || queue.iter().for_each(|job| job())).ok(),
            );
        }
    }
}

impl Drop for Workers {
    /// Abandons the jobs that no worker has begun, and waits for the others.
    fn drop(&mut self) {
        self.submit = None;
        self.queue.try_iter().for_each(drop);
        self.spawned.take().into_iter().flatten().for_each(|worker| drop(worker.join()));
    }
}
