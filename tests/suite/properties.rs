//! Every route against the plain reference, on generated traces.

use proptest::prelude::*;

use crate::support::reference::{self, Refusal};
use crate::support::routes::{assert_reads_alike, lenient, strict, tunings};
use crate::support::{seeded, traces};

fn assert_agrees_with_the_reference(trace: &[u8]) {
    match (strict(trace).result, reference::summarize(trace)) {
        (Ok(ours), Ok(expected)) => assert_eq!(ours, format!("{expected:#}\n")),
        (Err(ours), Err(Refusal::Invalid(expected))) => {
            assert!(ours.starts_with(&expected), "{ours} is not {expected}")
        }
        // We report the first fault, which may come before the syntax error.
        (Err(_), Err(Refusal::NotJson)) => {}
        (ours, expected) => panic!("{ours:?} is not {expected:?}"),
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn valid_traces_match_the_reference(trace in traces::valid()) {
        prop_assert!(reference::summarize(trace.as_bytes()).is_ok());
        assert_agrees_with_the_reference(trace.as_bytes());
    }

    #[test]
    fn mutated_traces_match_the_reference(trace in traces::mutated(traces::valid())) {
        assert_agrees_with_the_reference(&trace);
    }

    #[test]
    fn leniency_changes_nothing_valid_and_hides_nothing_else(trace in traces::mutated(traces::valid())) {
        let (strict, lenient) = (strict(&trace), lenient(&trace));
        if strict.result.is_ok() {
            prop_assert_eq!(lenient, strict);
        } else if lenient.result.is_ok() {
            prop_assert!(lenient.repaired + lenient.skipped > 0);
        }
    }

    #[test]
    fn hints_read_alike_by_every_route(trace in traces::valid()) {
        assert_reads_alike(&[trace.as_bytes()]);
    }

    #[test]
    fn mcp_messages_read_alike_by_every_route(line in traces::mutated(traces::valid().prop_map(|trace| {
        let trace = trace.replace('\n', "");
        format!(r#"{{"method":"tools/call","params":{{"arguments":{trace},"name":"x"}},"jsonrpc":"2.0","id":1}}"#)
    }))) {
        let expected = agenttrace::internals::describe_messages(&line, agenttrace::internals::Tuning { scanner: None, ..Default::default() });
        for tuning in tunings(line.len()) {
            prop_assert_eq!(&agenttrace::internals::describe_messages(&line, tuning), &expected);
        }
    }
}
