//! No archive makes a reader panic, whatever its rows say, and one that opens can be written again.

#![no_main]

use agenttrace::internals::Archive;
use agenttrace::{Input, Reader, Request, RowSelection, Table, Verb};

/// Gives the lines the end that they need, since the fuzzer would never find the checksum.
fn sealed(lines: &[u8]) -> Vec<u8> {
    let (mut archive, mut crc) = (Vec::new(), flate2::Crc::new());
    for line in
        lines.split(|&byte| byte == b'\n').take_while(|line| !line.starts_with(br#"{"end""#))
    {
        crc.update(line.trim_ascii_end());
        archive.extend([line, b"\n"].concat());
    }
    archive.extend(format!(r#"{{"end":{{"crc32":{}}}}}"#, crc.sum()).bytes());
    archive
}

libfuzzer_sys::fuzz_target!(|lines: &[u8]| {
    let (stored, reader) = (sealed(lines), Reader::new().threads(std::num::NonZeroUsize::MIN));
    let Ok(archive) = Archive::open(Input::reader("a", &stored[..])) else { return };
    let mut again = Vec::new();
    archive.write(&mut again).unwrap();
    Archive::open(Input::reader("a", &again[..])).unwrap();
    // Totals may still be past a limit.
    let _ = Request::new(Verb::Report, [("arguments", ""), ("threads", "1")])
        .unwrap()
        .report(vec![Input::reader("a", &stored[..])]);
    for table in [Table::Runs, Table::Turns, Table::Calls] {
        let _ = reader.for_each_row(
            [Input::reader("a", &stored[..])],
            table,
            &RowSelection::all(),
            |_| Ok(()),
        );
    }
});
