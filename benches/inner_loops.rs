//! The inner loops, on one thread and in memory: `cargo bench`. For whole processes beside their
//! peers, see `benches/run`.

use std::hint::black_box;
use std::num::NonZeroUsize;

use agenttrace::internals::Tuning;
use agenttrace::{Fold, Input, Reader};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

const TRACE_BYTES: usize = 4 << 20;

/// Lines made from a seeded sequence of numbers.
fn trace(line: impl Fn(u64) -> String) -> String {
    let mut trace = String::new();
    let mut state = 1_u64;
    while trace.len() < TRACE_BYTES {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        trace += &line(state >> 32);
        trace.push('\n');
    }
    trace
}

fn event(random: u64, rest: &str) -> String {
    let (tool, start, duration) = (random % 50, 1_767_225_600_000 + random, random % 5003);
    format!(r#"{{"tool":"tool_{tool}","started_at_ms":{start},"duration_ms":{duration},{rest}}}"#)
}

fn inner_loops(criterion: &mut Criterion) {
    let text = r#"A line of a result, with \"quotes\" and a tab\t in it.\n"#.repeat(25);
    let lean = trace(|random| event(random, r#""status":"ok","input_tokens":300"#));
    let payloads = trace(|random| {
        event(random, &format!(r#""status":"ok","args":[{{"a":1.5}}],"result":"{text}""#))
    });
    let failures = trace(|random| {
        event(random, &format!(r#""status":"error","error":"no file /srv/{random} after 3s""#))
    });
    let transcript = trace(|id| {
        let call = format!(r#"{{"type":"tool_use","id":"{id}","name":"Read","input":{{}}}}"#);
        let result = format!(r#"{{"type":"tool_result","tool_use_id":"{id}","content":"{text}"}}"#);
        let record = |kind, block| {
            format!(
                r#"{{"parentUuid":null,"sessionId":"s","type":"{kind}","message":{{"content":[{block}]}}}}"#
            )
        };
        record("assistant", call) + "\n" + &record("user", result)
    });

    let mut measure = |group: &str, name: &str, trace: &str, tuning, new_fold: fn() -> Fold| {
        let reader = Reader::new().threads(NonZeroUsize::MIN).tuning(tuning);
        let mut group = criterion.benchmark_group(group);
        group.throughput(Throughput::Bytes(trace.len() as u64)).bench_function(name, |bencher| {
            bencher.iter(|| {
                let mut fold = new_fold();
                reader
                    .fold([Input::reader("trace", black_box(trace.as_bytes()))], &mut fold)
                    .unwrap();
                fold
            });
        });
    };
    let default = Tuning::default();
    for scanner in Tuning::instruction_sets().into_iter().map(Some).chain([None]) {
        let name = scanner.map_or("struson".to_owned(), |level| format!("{level:?}"));
        let name = name.split('(').next().unwrap();
        measure("lean", name, &lean, Tuning { scanner, ..default }, Fold::new);
        measure("payloads", name, &payloads, Tuning { scanner, ..default }, Fold::new);
    }
    measure("report", "lean", &lean, default, Fold::detailed);
    measure("report", "masks", &failures, default, Fold::detailed);
    measure("logs", "claude-code", &transcript, default, Fold::new);
}

criterion_group!(benches, inner_loops);
criterion_main!(benches);
