//! Where two runs part.

use serde_json::Value;

use super::{RunSteps, Step};
use crate::table::secrets::Secrets;

pub struct Difference {
    /// The number, from 1, of the first call that is not the same in both. One run may have ended before it.
    pub number: usize,
}

impl Difference {
    /// The steps still have their whole arguments, unmasked. Also returns whether all calls before the
    /// difference had those to be compared by.
    pub(super) fn between(runs: &[RunSteps; 2]) -> (Option<Self>, bool) {
        let [mut left, mut right] = runs.each_ref().map(RunSteps::calls);
        let (mut number, mut is_sure) = (1, true);
        loop {
            match (left.next(), right.next()) {
                (None, None) => return (None, is_sure),
                (Some(left), Some(right)) if are_alike(left, right) => {
                    is_sure &= left.text("arguments").and(right.text("arguments")).is_some();
                    number += 1;
                }
                _ => return (Some(Self { number }), is_sure),
            }
        }
    }
}

fn are_alike(left: &Step, right: &Step) -> bool {
    // An archive has only the start of one argument, which is masked.
    let kept =
        |step: &Step| step.text("argument").map(|it| Secrets::Masked.opening(&it).into_owned());
    left.text("tool") == right.text("tool")
        && match left.text("arguments").zip(right.text("arguments")) {
            Some((left, right)) => left == right || say_the_same(&left, &right),
            None => kept(left) == kept(right) && left.text("subtool") == right.text("subtool"),
        }
}

fn say_the_same(left: &str, right: &str) -> bool {
    matches!([left, right].map(serde_json::from_str), [Ok(left), Ok(right)] if are_equal(&left, &right))
}

/// Neither the order of keys nor the spelling of a number makes a difference.
fn are_equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Object(left), Value::Object(right)) => {
            let is_in_right = |(key, value)| {
                right.get::<String>(key).is_some_and(|other| are_equal(value, other))
            };
            left.len() == right.len() && left.iter().all(is_in_right)
        }
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len()
                && left.iter().zip(right).all(|(left, right)| are_equal(left, right))
        }
        (Value::Number(left), Value::Number(right)) if left.is_f64() || right.is_f64() => {
            left.as_f64() == right.as_f64()
        }
        _ => left == right,
    }
}
