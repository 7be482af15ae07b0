//! A mistyped path in a mapping finds nothing, which only the whole trace can show.

use crate::table::rules::Field;
use crate::table::{Events, Mapping, Status};

/// These fields may be absent from a record, and every command reads them.
const OPTIONAL: [Field; 5] =
    [Field::StartedAt, Field::Duration, Field::Error, Field::InputTokens, Field::OutputTokens];

/// Which of the [`OPTIONAL`] fields some record should have had, and which some record had.
#[derive(Default)]
pub struct MappedFields {
    sought: [bool; OPTIONAL.len()],
    found: [bool; OPTIONAL.len()],
}

impl MappedFields {
    pub fn record(&mut self, Events { batch, rows, .. }: &Events<'_>, mapping: &Mapping) {
        for (index, field) in OPTIONAL.into_iter().enumerate() {
            if self.found[index] || mapping.path(field) == field.key() {
                continue;
            }
            for row in *rows {
                let extras = batch.extras(row);
                self.sought[index] |= field != Field::Error || extras.status == Status::Error;
                self.found[index] = match field {
                    Field::StartedAt => !extras.unknown.started_at_ms,
                    Field::Duration => !extras.unknown.duration_ms,
                    Field::Error => extras.error.is_some(),
                    Field::InputTokens => row.input_tokens > 0,
                    _ => row.output_tokens > 0,
                };
                if self.found[index] {
                    break;
                }
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for index in 0..OPTIONAL.len() {
            self.sought[index] |= other.sought[index];
            self.found[index] |= other.found[index];
        }
    }

    pub fn notes_on_unused(&self, mapping: &Mapping) -> Vec<String> {
        let mut notes = Vec::new();
        for (index, field) in OPTIONAL.into_iter().enumerate() {
            if self.sought[index] && !self.found[index] {
                notes.push(format!("--map found no {} at {:?}", field.key(), mapping.path(field)));
            }
        }
        notes
    }
}
