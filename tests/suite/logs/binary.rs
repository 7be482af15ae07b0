//! Binary files.

use serde_json::{Value, json};

use crate::support::Folder;
use crate::support::protobuf::encode;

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
