//! The formats that we read. Each sees bytes and yields events.

mod agents;
mod argument;
mod chunks;
pub mod containers;
pub mod detect;
pub mod evals;
pub mod events;
mod extract;
pub mod format_guard;
mod framing;
pub mod logs;
pub mod pairing;
mod registry;
mod settings;
mod spans;
mod suggestion;
pub mod unknown;
pub mod usage;

pub use chunks::Origin;
pub use extract::shell::well_known_part;
pub use registry::{LOG_KINDS, extensions};
pub use settings::{Beside, Settings, Trial};
