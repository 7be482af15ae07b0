//! Binary files.

use serde_json::{Value, json};

use crate::support::Folder;
use crate::support::protobuf::{encode, with_length};

/// An export with one call, whose span has no ids.
fn export(tool: &str) -> Value {
    let kind = json!({ "key": "openinference.span.kind", "value": { "stringValue": "TOOL" } });
    let span = json!({ "name": tool, "startTimeUnixNano": 1_000_000, "endTimeUnixNano": 3_000_000, "attributes": [kind] });
    json!({ "resourceSpans": [{ "scopeSpans": [{ "spans": [span] }] }] })
}

#[test]
fn a_span_without_ids_is_read_as_in_json() {
    let folder = Folder::new();
    let event = folder.pipe(encode(&export("a")), "events").json();
    assert_eq!(event, folder.pipe(export("a").to_string(), "events").json());
}

#[test]
fn the_whole_messages_of_a_half_written_file_are_read() {
    let messages = ["a", "b"].map(|tool| encode(&export(tool)));
    for bytes in [messages.concat(), messages.map(|message| with_length(&message)).concat()] {
        let report = Folder::new().pipe(&bytes[..bytes.len() - 3], "report --format json").json();
        assert_eq!(
            (&report["totals"]["total_events"], &report["coverage"]["skipped_records"]),
            (&json!(1), &json!(1))
        );
        Folder::new().pipe(&bytes[..30], "report").fails(1, "OTLP message 1 is cut short");
    }
}

#[test]
fn json_with_lengths_is_read_inside_zstd() {
    let framed = ["a", "b"].map(|tool| with_length(export(tool).to_string().as_bytes())).concat();
    let summary = Folder::new().pipe(zstd::encode_all(&*framed, 1).unwrap(), "summarize").json();
    assert_eq!(summary["totals"]["total_events"], 2);
}

#[test]
fn a_sample_that_the_directory_has_lost_is_an_error() {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let options =
        zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::STORE);
    for name in ["header.json", "samples/1_epoch_1.json", "samples/2_epoch_1.json"] {
        archive.start_file(name, options).unwrap();
        serde_json::to_writer(&mut archive, &super::runs::inspect()["samples"][0]).unwrap();
    }
    let mut bytes = archive.finish().unwrap().into_inner();
    assert_eq!(Folder::new().pipe(&bytes, "summarize").json()["totals"]["total_events"], 2);
    let last_name = bytes.windows(8).rposition(|name| name == b"samples/").unwrap();
    bytes[last_name] ^= 1;
    Folder::new().pipe(&bytes, "summarize").fails(1, "its directory lacks samples/2_epoch_1.json");
}

#[test]
fn a_damaged_binary_file_in_a_folder_is_an_error_unless_lenient() {
    let table = std::fs::read(crate::support::in_project(
        "tests/fixtures/faults/json-type-messages.parquet",
    ))
    .unwrap();
    let mut without_pages = table.clone();
    without_pages[4..100].fill(0xFF);
    for (name, damaged) in [
        ("b.parquet", &without_pages[..]),
        ("b.parquet", &table[..200]),
        ("b.eval", b"PK\x03\x04half"),
        ("b.db", b"SQLite format 3\0half"),
    ] {
        let folder = Folder::new();
        folder.write("d/a.parquet", &table);
        folder.write(&format!("d/{name}"), damaged);
        folder.run("report d").fails(1, name);
        let report = folder.run("report d --lenient --format json").json();
        let reason = report["coverage"]["skipped_examples"][0]["reason"].as_str().unwrap();
        assert!(reason.contains("corrupt") || reason.contains("cannot be read"), "{reason}");
        assert_eq!(report["totals"]["total_events"], 3);
    }
}
