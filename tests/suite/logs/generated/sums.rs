//! The tables add up to the report.

use agenttrace::Input;
use proptest::prelude::*;

use super::writers::write;
use super::{calls, formats};
use crate::support::tables::assert_rows_add_up;
use crate::support::{lines, seeded};

proptest! {
    #![proptest_config(seeded(6))]

    #[test]
    fn in_every_format_and_in_all_together(calls in calls()) {
        let logs: Vec<_> = formats().map(|format| (format.name(), lines(write(format, &calls).values()))).collect();
        for (name, log) in &logs {
            assert_rows_add_up(name, || vec![Input::reader(*name, log.as_bytes())]);
        }
        assert_rows_add_up("all", || logs.iter().map(|(name, log)| Input::reader(*name, log.as_bytes())).collect());
    }
}
