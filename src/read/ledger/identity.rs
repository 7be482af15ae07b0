//! How an attempt, or one of our own events, is known again. Their rows have no ids that mean
//! anything elsewhere, so each is known as a whole, by hashes of what it says.

use serde::{Deserialize, Serialize};

use crate::scan::spill::records;

/// A hash that is 0 stands for something that is not known.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Identity {
    /// What all copies share, however far each had got. Only pieces that agree in it are compared.
    #[serde(with = "records::hash")]
    pub opening: u64,
    /// Whether the opening is an id that the producer gives to one run only.
    pub is_unique: bool,
    /// The opening that the attempt had while its log was too short to have this one.
    pub prelude: u64,
    /// How far the attempt had got, counted in its calls, results and turns.
    pub steps: u64,
    /// The course of those steps, and what that hash was at each earlier point where a log could have ended.
    #[serde(with = "records::hash")]
    pub course: u64,
    #[serde(with = "records::hashes")]
    pub beginnings: Vec<u64>,
    /// Whether the row says that it is a step with the whole history so far, by a counter of steps or a
    /// call's random id.
    pub is_surely_step: bool,
    /// The record's fields, without those that change from one step to the next.
    #[serde(with = "records::hash")]
    pub steady_fields: u64,
    /// All that the steps say, their results and times included.
    #[serde(with = "records::hash")]
    pub content: u64,
    /// The record's fields, without the outcome.
    #[serde(with = "records::hash")]
    pub fields: u64,
    /// The record's own `id`, which many attempts may share.
    pub name: u64,
    #[serde(with = "records::hash")]
    pub outcome: u64,
    /// The Harbor trial that the attempt belongs to.
    pub trial: u64,
}

impl Identity {
    /// Whether the run of its piece is a trial's own id, which holds in any archive and any folder.
    pub fn is_of_unique_trial(&self, run: u64) -> bool {
        run != 0 && self.trial == run
    }
}
