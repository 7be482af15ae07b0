//! Whatever a reader meets ends up in a figure or in a count of the coverage.

use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::json;

use super::writers::write;
use super::{Call, Figures, Part, Trace, calls, formats, losses};
use crate::support::{lines, seeded};

/// Harms each record of the calls' trace in each format, one at a time. `harm` returns the text of
/// the harmed file, or `None` where it does not apply.
fn assert_nothing_vanishes(calls: &[Call], harm: impl Fn(Trace, usize) -> Option<String>) {
    let mut wrong = Vec::new();
    for format in formats() {
        let trace = write(format, calls);
        let expected = Figures::of(calls, trace.has_tokens);
        for index in 0..trace.records.len() {
            let Some(file) = harm(trace.clone(), index) else { continue };
            // A refusal hides nothing either.
            if let Ok((found, coverage)) = Figures::read(&[file.clone().into()])
                && found != expected
                && losses(&coverage) == 0
            {
                wrong.push(format!(
                    "{format}, record {index}: {found:?} for {expected:?} in {file}"
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn when_half_of_a_pair_is_deleted(calls in calls()) {
        assert_nothing_vanishes(&calls, |mut trace, index| {
            let (part, _) = trace.records.remove(index);
            (part == Part::Half).then(|| lines(trace.values()))
        });
    }

    #[test]
    fn when_a_record_with_an_id_is_repeated(calls in calls(), at: Index) {
        assert_nothing_vanishes(&calls, |mut trace, index| {
            let later = index + 1 + at.index(trace.records.len() - index);
            trace.records.insert(later, trace.records[index].clone());
            trace.has_ids.then(|| lines(trace.values()))
        });
    }

    #[test]
    fn when_a_record_is_cut_short(calls in calls(), at: Index) {
        assert_nothing_vanishes(&calls, |mut trace, index| {
            let record = std::mem::replace(&mut trace.records[index].1, json!("@")).to_string();
            let rest = &record[..record.floor_char_boundary(1 + at.index(record.len() - 1))];
            Some(lines(trace.values()).replace(r#""@""#, rest))
        });
    }
}
