//! Pairs off equal rivals of different sources.

use std::collections::BTreeSet;
use std::ops::Not;

use foldhash::HashMap;

use super::{KnownBy, Rival};
use crate::read::ledger::hashes::mix;
use crate::read::ledger::identity::Identity;
use crate::read::ledger::piece::Source;

/// Each rival that stays can stand for one of every other source.
pub(super) fn pair_off(rivals: &[Rival], heirs: &mut [Option<usize>]) {
    let (views, mut offered) = (Views::new(rivals), HashMap::<u64, Vec<usize>>::default());
    let mut taken = foldhash::HashSet::<(usize, Source)>::default();
    // How many of the rivals under a key each source has been through, which keeps the search linear.
    let mut passed = HashMap::<(u64, Source), usize>::default();
    for (index, rival) in rivals.iter().enumerate() {
        if heirs[index].is_some() {
            continue;
        }
        let (source, (offers, seeks)) = (rival.legacy.source, rival.offers_and_seeks(&views));
        heirs[index] = seeks.into_iter().find_map(|key| {
            let (candidates, passed) =
                (offered.get(&key)?, passed.entry((key, source)).or_default());
            candidates[*passed..].iter().copied().find(|&heir| {
                *passed += 1;
                rivals[heir].legacy.source != source && taken.insert((heir, source))
            })
        });
        if heirs[index].is_none() {
            for key in offers {
                offered.entry(key).or_default().push(index);
            }
        }
    }
}

impl Rival {
    fn hash_of_fields(&self, positions: &[usize]) -> u64 {
        let value = |position| {
            self.fields.iter().find(|&&(own, _)| own == position).map_or(0, |&(_, hash)| hash)
        };
        positions.iter().fold(0, |hash, &position| mix([hash, position as u64, value(position)]))
    }

    /// Returns the keys under which it can stand for another, and those under which it looks for one
    /// that stands for it. A copy that knows less looks under a vaguer key.
    fn offers_and_seeks(&self, views: &Views) -> (Vec<u64>, Vec<u64>) {
        let by_fields = views.sets.iter().map(|positions| self.hash_of_fields(positions));
        match self.known_by {
            KnownBy::Identity(Identity { content: 0, .. }) => {
                (by_fields.collect(), vec![self.hash_of_fields(&views.of(self))])
            }
            KnownBy::Identity(Identity { content, fields, name, outcome, .. }) => {
                let (unscored, named) = (mix([content, fields]), mix([content, name, 0]));
                match outcome {
                    // Whatever scores an attempt may add other fields too.
                    0 => (by_fields.chain([unscored]).collect(), vec![unscored, named]),
                    _ => {
                        let scored = mix([unscored, outcome]);
                        (by_fields.chain([scored, unscored, named]).collect(), vec![scored])
                    }
                }
            }
            // Those with identities are compared by them. An outline stands for one only if it has got further.
            KnownBy::Outline { ref outline, has_identity: true } => {
                (outline.offers(), outline.seeks().into_iter().map(Not::not).collect())
            }
            KnownBy::Outline { ref outline, has_identity: false } => (
                outline.offers().into_iter().flat_map(|key| [key, !key]).collect(),
                outline.seeks(),
            ),
        }
    }
}

/// An archive without text, or of version 1, knows an event only by its figures and the fields that it has
/// kept. A *view* is the positions of those fields. Labels are left out, since no log has them.
struct Views {
    in_logs: BTreeSet<usize>,
    sets: BTreeSet<Vec<usize>>,
}

impl Views {
    fn new(rivals: &[Rival]) -> Self {
        let live = rivals.iter().filter(|rival| rival.legacy.source == Source::LIVE);
        let in_logs = live.flat_map(|rival| &rival.fields).map(|&(position, _)| position).collect();
        let views = Self { in_logs, sets: BTreeSet::new() };
        let vague =
            rivals.iter().filter(|rival| rival.identity().is_some_and(|it| it.content == 0));
        Self { sets: vague.map(|rival| views.of(rival)).collect(), ..views }
    }

    fn of(&self, rival: &Rival) -> Vec<usize> {
        rival
            .fields
            .iter()
            .map(|&(position, _)| position)
            .filter(|it| self.in_logs.contains(it))
            .collect()
    }
}
