//! Jobs done on several threads, with the results taken in the order of submission.
//!
//! ```text
//!  caller ── submit ──► queue ──► workers ──► one reply channel a job ── next ──► caller
//!     └─────────── while the oldest job is not done, works on the queue too ◄───────┘
//! ```
//!
//! The caller counts as one of the threads, so a pool of one spawns nothing. It also bounds memory:
//! there are never more results than jobs that it has submitted and not yet taken.

use std::collections::VecDeque;
use std::thread;

use crossbeam_channel::{Receiver, Sender};

pub struct Pool<'a, Job, Done> {
    work: &'a (dyn Fn(Job) -> Done + Sync),
    spawn_worker: &'a dyn Fn(),
    unspawned: usize,
    submit: Sender<(Job, Sender<Done>)>,
    queue: Receiver<(Job, Sender<Done>)>,
    /// Oldest first.
    replies: VecDeque<Receiver<Done>>,
}

/// Runs `body` with a pool that does `work` on up to `threads` threads.
pub fn with_pool<Job: Send, Done: Send, T>(
    threads: usize,
    work: impl Fn(Job) -> Done + Sync,
    body: impl FnOnce(Pool<'_, Job, Done>) -> T,
) -> T {
    let (submit, queue) = crossbeam_channel::unbounded::<(Job, Sender<Done>)>();
    let worker = || {
        for (job, reply) in &queue {
            // Nobody listens once the caller has stopped at an error.
            let _ = reply.send(work(job));
        }
    };
    thread::scope(|scope| {
        body(Pool {
            work: &work,
            // A thread that the system refuses costs speed only: the caller does its share.
            spawn_worker: &|| drop(thread::Builder::new().spawn_scoped(scope, worker)),
            unspawned: threads - 1,
            submit,
            queue: queue.clone(),
            replies: VecDeque::new(),
        })
    })
}

impl<Job, Done> Pool<'_, Job, Done> {
    pub fn in_flight(&self) -> usize {
        self.replies.len()
    }

    pub fn submit(&mut self, job: Job) {
        // Workers start with the second job, so a small input never pays for them.
        if self.unspawned > 0 && !self.replies.is_empty() {
            self.unspawned -= 1;
            (self.spawn_worker)();
        }
        let (reply, result) = crossbeam_channel::bounded(1);
        self.replies.push_back(result);
        self.submit.send((job, reply)).expect("the pool holds a receiver");
    }

    /// The result of the oldest job in flight.
    pub fn next(&mut self) -> Option<Done> {
        let oldest = self.replies.pop_front()?;
        while oldest.is_empty()
            && let Ok((job, reply)) = self.queue.try_recv()
        {
            let _ = reply.send((self.work)(job));
        }
        Some(oldest.recv().expect("a worker panicked"))
    }
}

impl<Job, Done> Drop for Pool<'_, Job, Done> {
    /// Abandons the jobs that no worker has begun.
    fn drop(&mut self) {
        self.queue.try_iter().for_each(drop);
    }
}
