//! Says which of the rivals with one opening stands for each of the others.

use std::ops::Range;

use foldhash::HashMap;

use super::Rival;
use super::pairs::pair_off;
use crate::read::ledger::piece::Source;

/// For each rival, the one that stands for it, if another does.
type Heirs = Vec<Option<usize>>;

/// `rivals` have one opening, and the best comes first. No heir has an heir itself.
pub(super) fn heirs(rivals: &[Rival]) -> Heirs {
    if rivals[0].identity().is_some_and(|identity| identity.is_unique) {
        return heirs_by_id(rivals);
    }
    let past_opening = rivals.iter().take_while(|rival| rival.is_past_opening).count();
    if past_opening > 0 {
        return heirs_of_unanswered(rivals, past_opening);
    }
    let mut heirs = heirs_of_beginnings(rivals);
    join_copies_of_trials(rivals, &mut heirs);
    if rivals.iter().any(|rival| rival.legacy.source != rivals[0].legacy.source) {
        pair_off(rivals, &mut heirs);
    }
    // An heir comes before those that it stands for.
    for index in 0..heirs.len() {
        heirs[index] = heirs[index].map(|heir| heirs[heir].unwrap_or(heir));
    }
    heirs
}

/// The first `answered` rivals have gone on from a task, and the others hold nothing but that. Each of
/// the first stands for one of the others from every other source.
fn heirs_of_unanswered(rivals: &[Rival], answered: usize) -> Heirs {
    let (mut all, mut untried) = (vec![None; answered], HashMap::<Source, Range<usize>>::default());
    let unanswered = &rivals[answered..];
    if unanswered.is_empty() {
        return all;
    }
    for (rival, heir) in unanswered.iter().zip(heirs(unanswered)) {
        let (source, is_over) =
            (rival.legacy.source, rival.identity().is_some_and(|it| it.outcome != 0));
        let own = heir.map(|heir| all[answered + heir].unwrap_or(answered + heir));
        let mut next_answered = || {
            let untried = untried.entry(source).or_insert(0..answered);
            untried.find(|&heir| rivals[heir].legacy.source != source)
        };
        all.push(if own.is_some() || is_over { own } else { next_answered() });
    }
    all
}

/// A trial with an id of its own is the name of its run, and counts once however often its folder is copied.
fn join_copies_of_trials(rivals: &[Rival], heirs: &mut Heirs) {
    let mut first = HashMap::default();
    for (index, rival) in rivals.iter().enumerate() {
        if let Some(it) =
            rival.identity().filter(|it| it.is_of_unique_trial(rival.run) && heirs[index].is_none())
        {
            heirs[index] = Some(*first.entry([it.trial, it.content]).or_insert(index))
                .filter(|&it| it != index);
        }
    }
}

/// Trials that Harbor tells apart are different runs, whatever their logs say. A log that was read
/// before its trial had a result belongs to the first.
fn heirs_by_id(rivals: &[Rival]) -> Heirs {
    let mut best_of_trial = HashMap::default();
    let heir = |(index, rival): (usize, &Rival)| {
        let trial = rival.identity().map_or(0, |identity| identity.trial);
        let is_first_trial = best_of_trial.len() == 1 && best_of_trial.contains_key(&0);
        best_of_trial.entry(0).or_insert(index);
        let best = *best_of_trial.entry(trial).or_insert(if is_first_trial && trial != 0 {
            0
        } else {
            index
        });
        (best != index && !rival.is_past_opening).then_some(best)
    };
    rivals.iter().enumerate().map(heir).collect()
}

fn heirs_of_beginnings(rivals: &[Rival]) -> Heirs {
    let mut heirs = vec![None; rivals.len()];
    // Of the rivals that go on from each point, this has the best and the last in the input.
    let mut goes_on = HashMap::<[u64; 3], [usize; 2]>::default();
    let fewest_steps = rivals.iter().filter_map(Rival::identity).map(|it| it.steps).min();
    for (index, rival) in rivals.iter().enumerate() {
        let Some(it) = rival.identity() else { continue };
        let by_fields = |course| [course, it.steady_fields, 0];
        let by_name = |course| [course, 0, it.name];
        let find = |point, fits: &dyn Fn(&Rival) -> bool| {
            goes_on.get(&point)?.iter().copied().find(|&heir| fits(&rivals[heir]))
        };
        // An attempt that has its outcome is over, unless its row says that it is only a step, or
        // it was archived under the id of a longer one.
        heirs[index] = find(by_fields(it.course), &|heir| {
            let is_later = heir.file != rival.file || heir.serial > rival.serial;
            let is_same_id = it.name != 0 && heir.legacy.source != rival.legacy.source;
            it.is_surely_step || is_same_id || it.outcome == 0 && is_later
        });
        // Any field may have changed since an unfinished attempt was archived, but not its id.
        if it.outcome == 0 && it.name != 0 && heirs[index].is_none() {
            heirs[index] =
                find(by_name(it.course), &|heir| heir.legacy.source != rival.legacy.source);
        }
        let beginnings = it.beginnings.iter().filter(|_| Some(it.steps) > fewest_steps);
        for point in beginnings.flat_map(|&course| [by_fields(course), by_name(course)]) {
            let [_, last] = goes_on.entry(point).or_insert([index; 2]);
            if rivals[*last].serial < rival.serial {
                *last = index;
            }
        }
    }
    heirs
}
