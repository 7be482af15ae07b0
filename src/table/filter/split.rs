//! How one trace is made into the two sides of a comparison.

use super::Filter;
use super::time::parse_time;
use crate::error::{Error, Result};
use crate::table::prices::Prices;
use crate::table::{Key, Table, Zone, units};

/// How one reading makes the two sides of a comparison.
#[derive(Clone, Debug)]
pub struct Split {
    pub rule: Rule,
    /// The base side and the new one, in words.
    pub names: [String; 2],
}

#[derive(Clone, Debug)]
pub enum Rule {
    At(u64),
    /// There is a filter for each side, and one for all that has the key. What both sides keep is on the base side.
    By(Box<[Filter; 2]>, Box<Filter>),
}

impl Split {
    /// Puts the runs that began before a time on the base side, and the others on the new one. The time is
    /// given as for `--since`. An event without a session goes by its own start.
    pub fn at(time: &str, zone: &Zone) -> Result<Self> {
        let at_ms = parse_time(time, zone)?;
        let time = units::time(at_ms, 0, zone);
        Ok(Self {
            rule: Rule::At(at_ms),
            names: [format!("before {time}"), format!("from {time}")],
        })
    }

    pub fn key(&self) -> Option<&Key> {
        if let Rule::By(sides, _) = &self.rule { sides[0].keys.last() } else { None }
    }

    /// Takes `KEY=OLD,NEW`. Each side is what `--where` on its glob would keep.
    pub fn by(split: &str, zone: &Zone, prices: &Prices) -> Result<Self> {
        let malformed =
            || Error::usage(format!("{split:?} is not KEY=OLD,NEW, with two different values"));
        let (key, values) = split.split_once('=').ok_or_else(malformed)?;
        // A comma within braces belongs to a glob.
        let is_outside_braces = |&(at, _): &(usize, &str)| {
            values[..at].matches('{').count() == values[..at].matches('}').count()
        };
        let commas: Vec<_> = values.match_indices(',').filter(is_outside_braces).collect();
        let [(comma, _)] = commas[..] else { return Err(malformed()) };
        let names =
            [&values[..comma], &values[comma + 1..]].map(|value| format!("{key}={}", value.trim()));
        if names[0] == names[1] || key.contains(['<', '>']) || key.ends_with('!') {
            return Err(malformed());
        }
        let filter = |name: &String| {
            Filter::new(Table::Calls, zone.clone(), prices.clone()).with("where", name)
        };
        let (of_sides, of_key) =
            ([filter(&names[0])?, filter(&names[1])?], filter(&format!("{key}=*"))?);
        Ok(Self { rule: Rule::By(of_sides.into(), of_key.into()), names })
    }
}
