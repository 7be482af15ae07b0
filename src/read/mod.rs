//! Records to rows: the formats, the ledger that counts each row once, and the files that they come from.

pub mod archive;
pub mod files;
pub mod formats;
pub mod ledger;
