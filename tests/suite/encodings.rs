//! Compression and text encodings.

use std::io::Write;

use crate::support::routes::{lenient, strict};
use crate::support::{Folder, call, lines};

fn trace() -> String {
    lines((0..40).map(|index| call("検索", index, 3, (index % 7 == 0).then_some("naïve 😀"))))
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.include_checksum(true).unwrap();
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_encoding_gives_the_same_summary() {
    let trace = trace();
    let (first, second) = trace.as_bytes().split_at(1001);
    let marked = format!("\u{FEFF}{trace}");
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let skippable_frame = b"\x50\x2A\x4D\x18\x01\0\0\0x".to_vec();
    let expected = strict(&trace);
    for encoded in [
        marked.clone().into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        gzip(&utf16(u16::to_le_bytes)),
        [gzip(first), gzip(second)].concat(),
        [skippable_frame, zstd(first), zstd(second)].concat(),
    ] {
        assert_eq!(strict(encoded), expected);
    }
}

#[test]
fn a_cut_or_corrupt_stream_is_an_error_even_when_lenient() {
    for (name, whole) in [("gzip", gzip(trace().as_bytes())), ("zstd", zstd(trace().as_bytes()))] {
        let mut corrupt = whole.clone();
        *corrupt.last_mut().unwrap() ^= 1;
        for damaged in [&whole[..6], &whole[..whole.len() / 2], &whole[..whole.len() - 1], &corrupt]
        {
            let error = lenient(damaged).result.unwrap_err();
            assert!(error.contains(&format!("cannot decompress the {name} stream")), "{error}");
        }
    }
}

#[test]
fn utf16_without_a_byte_order_mark_is_named() {
    let unmarked: Vec<u8> = trace().encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(strict(unmarked).result.unwrap_err().contains("UTF-16 needs a byte-order mark"));
}

#[test]
fn zstd_frames_of_any_size_read_alike_at_any_thread_count() {
    let mut random = 1_u64;
    let mut noisy_event = || {
        random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        crate::support::event(&format!(r#""status":"error","error":"{random:x}""#)) + "\n"
    };
    let mut parts: Vec<String> = [1, 40_000, 0, 9, 30_000, 20_000, 2]
        .map(|len| (0..len).map(|_| noisy_event()).collect())
        .into();
    parts.insert(2, " ".repeat(17 << 20) + &noisy_event());
    let frames: Vec<u8> = parts.iter().flat_map(|part| zstd(part.as_bytes())).collect();
    let folder = crate::support::Folder::with(&[("plain", &parts.concat())]);
    folder.write("whole", &frames);
    folder.write("cut", &frames[..frames.len() - 200]);
    let expected = folder.run("summarize plain").ok();
    for threads in [1, 2, 5] {
        assert!(folder.run(&format!("summarize whole --threads {threads}")).ok() == expected);
        folder.run(&format!("summarize cut --threads {threads}")).fails(1, "may be cut short");
    }
}

#[test]
fn a_zstd_window_past_the_limit_is_named() {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(30).unwrap();
    encoder.write_all(trace().as_bytes()).unwrap();
    let ran = Folder::new().pipe(encoder.finish().unwrap(), "report");
    assert!(!ran.stderr.contains("corrupt"), "{}", ran.stderr);
    ran.fails(1, "the limit of 128 MiB");
}
