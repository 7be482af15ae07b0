//! One set of threads for a whole reading, and lines of jobs whose results come back in order.
//!
//! ```text
//!  caller ── submit ──► queue ──► workers ──► one reply channel a job ── next ──► caller
//!     └── does the oldest job if nobody has begun it, or else others meanwhile ◄────┘
//! ```
//!
//! The caller counts as one of the threads, so a pool of one spawns nothing. It also bounds memory:
//! there are never more results than jobs that it has submitted and not yet taken. No job waits for
//! another, so the pool cannot deadlock.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender};

type Work = Box<dyn FnOnce() + Send>;

/// Whichever thread comes to a job first takes the work out of it.
#[derive(Clone)]
struct Job(Arc<Mutex<Option<Work>>>);

impl Job {
    fn do_unless_taken(&self) {
        let work = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(work) = work {
            work();
        }
    }
}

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
    /// The jobs in flight, oldest first. One that was done at once has only its result.
    replies: VecDeque<(Option<Job>, Receiver<T>)>,
}

impl<T: Send + 'static> InOrder<T> {
    pub fn in_flight(&self) -> usize {
        self.replies.len()
    }

    pub fn submit(&mut self, work: impl FnOnce() -> T + Send + 'static) {
        let (reply, result) = crossbeam_channel::bounded(1);
        // Nobody listens once the caller has stopped at an error.
        let work = move || drop(reply.send(work()));
        let Some(workers) = &self.pool.0 else {
            work();
            return self.replies.push_back((None, result));
        };
        // Workers start with the second job, so a small input never pays for them.
        if !self.replies.is_empty() {
            workers.spawn_another();
        }
        let job = Job(Arc::new(Mutex::new(Some(Box::new(work)))));
        let submit = workers.submit.as_ref().expect("only dropping takes it");
        submit.send(job.clone()).expect("the pool holds a receiver");
        self.replies.push_back((Some(job), result));
    }

    /// Keeps `depth` of `jobs` in flight, and gives their results in order.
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
        let (job, result) = self.replies.pop_front()?;
        if let (Some(job), Some(workers)) = (job, &self.pool.0)
            && workers.wants_help()
        {
            // The queue may hold long jobs of another line, which would keep this one waiting.
            job.do_unless_taken();
            while result.is_empty()
                && let Ok(other) = workers.queue.try_recv()
            {
                other.do_unless_taken();
            }
        }
        Some(result.recv().expect("a worker panicked"))
    }
}

impl Workers {
    fn wants_help(&self) -> bool {
        self.caller_helps || self.spawned.borrow().iter().all(Option::is_none)
    }

    fn spawn_another(&self) {
        let mut spawned = self.spawned.borrow_mut();
        if spawned.len() + 1 < self.threads {
            let queue = self.queue.clone();
            let work = move || {
                for job in queue {
                    job.do_unless_taken();
                }
            };
            // A thread that the system refuses costs speed only: the caller does its share.
            spawned.push(thread::Builder::new().spawn(work).ok());
        }
    }
}

impl Drop for Workers {
    /// Abandons the jobs that no worker has begun, and waits for the others.
    fn drop(&mut self) {
        self.submit = None;
        while self.queue.try_recv().is_ok() {}
        for worker in self.spawned.take().into_iter().flatten() {
            let _ = worker.join();
        }
    }
}
