//! Files that workers read ahead of their turn give what reading them in turn does.

use agenttrace::{Fold, Input, Reader};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::encodings::zstd;
use crate::logs::any_log;
use crate::snapshots::part;
use crate::support::routes::assert_reads_alike;
use crate::support::{Folder, call, lines, seeded};

proptest! {
    #![proptest_config(seeded(25))]

    #[test]
    fn any_mix_of_files_reads_alike_by_every_route(
        files in vec(prop_oneof![
            6 => part().prop_map(String::into_bytes),
            2 => part().prop_map(|part| zstd(part.as_bytes())),
            3 => any_log().prop_map(|(_, log)| log.into_bytes()),
            1 => part().prop_map(|part| (part + "{").into_bytes()),
        ], 2..8),
    ) {
        assert_reads_alike(&files.iter().map(Vec::as_slice).collect::<Vec<_>>());
    }
}

fn folder_of(parts: impl Iterator<Item = String>) -> Folder {
    let folder = Folder::new();
    parts
        .enumerate()
        .for_each(|(name, part)| drop(folder.write(&format!("d/{name:03}.jsonl"), part)));
    folder
}

#[test]
fn the_caps_fall_where_they_would_in_one_thread() {
    let word = |number: usize| {
        number.to_string().bytes().map(|digit| char::from(digit + 55)).collect::<String>()
    };
    let failure = |number| {
        let mut call = call("a", 0, 1, Some(&word(number % 12_000)));
        call["subtool"] = word(number).into();
        lines([&call; 3])
    };
    // The later files outgrow a fork.
    let folder = folder_of(
        (0..60)
            .map(|file| (0..500 + file * 45).map(|index| failure(file * 5000 + index)).collect()),
    );
    let snapshot =
        |threads| folder.run(&format!("snapshot d --max-errors 9 --threads {threads}")).ok();
    let expected = snapshot(1);
    assert_eq!(expected.matches(r#"{"subtool":"#).count(), 100_000);
    assert!(snapshot(3) == expected);
}

#[test]
fn a_file_that_is_read_twice_counts_once_in_the_progress() {
    let tools = |count: usize| lines((0..count).map(|tool| call(&tool.to_string(), 0, 1, None)));
    let folder = folder_of([1, 6000, 6000, 6000, 1].into_iter().map(tools));
    let reader = Reader::new().threads(2.try_into().unwrap());
    let progress = reader.progress();
    reader.fold([Input::path(folder.path("d"))], &mut Fold::new()).unwrap();
    assert_eq!(Some(progress.read_bytes()), progress.total_bytes());
}

#[cfg(unix)]
#[test]
fn many_threads_need_few_descriptors() {
    let part = lines(vec![
        crate::support::event(&format!(
            r#""status":"error","error":"{}""#,
            "x".repeat(50_000)
        ));
        25
    ]);
    let folder = folder_of(std::iter::repeat_n(part, 100));
    let mut shell = std::process::Command::new("sh");
    let script = r#"ulimit -n 64; "$0" snapshot d --threads 64 | "$0" summarize --max-errors 0"#;
    shell.args(["-c", script, env!("CARGO_BIN_EXE_agenttrace")]).current_dir(folder.path(""));
    let summary = crate::support::run(&mut shell, b"").json();
    assert_eq!(summary["totals"]["total_errors"], 2500);
}
