//! Writes OTLP/JSON as protobuf, for the fields that the tests use. The numbers are those of
//! `trace.proto`.

use serde_json::Value;

fn varint(mut number: u64, bytes: &mut Vec<u8>) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

fn delimited(number: u64, content: &[u8], bytes: &mut Vec<u8>) {
    varint(number << 3 | 2, bytes);
    varint(content.len() as u64, bytes);
    bytes.extend(content);
}

pub fn encode(message: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (key, value) in message.as_object().unwrap() {
        let number = match &**key {
            "resourceSpans" | "traceId" | "key" | "stringValue" => 1,
            "scopeSpans" | "spans" | "spanId" | "value" | "message" => 2,
            "intValue" | "code" => 3,
            "parentSpanId" => 4,
            "name" => 5,
            "startTimeUnixNano" => 7,
            "endTimeUnixNano" => 8,
            "attributes" => 9,
            "status" => 15,
            other => panic!("no number for {other}"),
        };
        match value {
            Value::Array(items) => {
                for item in items {
                    delimited(number, &encode(item), &mut bytes);
                }
            }
            Value::String(hex) if key.ends_with("Id") => {
                let byte = |at: usize| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
                delimited(
                    number,
                    &(0..hex.len()).step_by(2).map(byte).collect::<Vec<_>>(),
                    &mut bytes,
                );
            }
            Value::String(text) => delimited(number, text.as_bytes(), &mut bytes),
            Value::Number(ns) if key.ends_with("Nano") => {
                varint(number << 3 | 1, &mut bytes);
                bytes.extend(ns.as_u64().unwrap().to_le_bytes());
            }
            Value::Number(count) => {
                varint(number << 3, &mut bytes);
                varint(count.as_u64().unwrap(), &mut bytes);
            }
            _ => delimited(number, &encode(value), &mut bytes),
        }
    }
    bytes
}

/// A message as a Collector's file has it.
pub fn with_length(message: &[u8]) -> Vec<u8> {
    [&(message.len() as u32).to_be_bytes(), message].concat()
}
