//! Inspect's `.eval`, a ZIP of samples, as the JSON log that has those samples.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};

use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use zip::{CompressionMethod, ZipArchive};

use super::damaged;
use crate::error::Error;

pub enum Refusal {
    Damaged(Error),
    Other(&'static str),
}

/// The library reads the directory. Its readers borrow it, so the entries are decoded here.
struct Entry {
    name: String,
    method: CompressionMethod,
    start: u64,
    stored_len: u64,
    len: u64,
    crc: u32,
}

pub struct Samples {
    file: File,
    entries: std::vec::IntoIter<Entry>,
    /// What comes before the open entry, or after the last.
    punctuation: Cursor<&'static [u8]>,
    open: Option<(Entry, CrcReader<Box<dyn Read>>)>,
}

pub fn open(file: File) -> Result<Samples, Refusal> {
    let corrupt = |cause| Refusal::Damaged(damaged("the ZIP archive", cause));
    let mut archive = ZipArchive::new(BufReader::new(&file)).map_err(corrupt)?;
    if ["_journal/start.json", "header.json"]
        .iter()
        .all(|name| archive.index_for_name(name).is_none())
    {
        return Err(Refusal::Other("it is a ZIP archive and no Inspect log; unpack it first"));
    }
    let mut entries = Vec::new();
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(corrupt)?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        match name.strip_prefix("samples/").filter(|rest| rest.ends_with(".json")) {
            Some(rest) if rest.contains("_epoch_") && rest.contains("/events/") => {
                return Err(Refusal::Other(
                    "its samples are stored in chunks, a layout of Inspect's that is not read",
                ));
            }
            Some(_) => entries.push(Entry {
                method: entry.compression(),
                start: entry.data_start().unwrap_or(u64::MAX),
                stored_len: entry.compressed_size(),
                len: entry.size(),
                crc: entry.crc32(),
                name,
            }),
            None => {}
        }
    }
    drop(archive);
    let opening = br#"{"version":2,"status":"","eval":{},"samples":[null"#;
    Ok(Samples {
        file,
        entries: entries.into_iter(),
        punctuation: Cursor::new(opening),
        open: None,
    })
}

impl Samples {
    fn decoder(&self, entry: &Entry) -> io::Result<Box<dyn Read>> {
        let mut file = self.file.try_clone()?;
        file.seek(SeekFrom::Start(entry.start))?;
        let stored = file.take(entry.stored_len);
        let decoder: Box<dyn Read> = match entry.method {
            CompressionMethod::STORE => Box::new(stored),
            method if method == CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(stored)),
            method if method == CompressionMethod::ZSTD => Box::new(zstd::Decoder::new(stored)?),
            _ => return Err(io::Error::other("its compression is neither deflate nor zstd")),
        };
        Ok(Box::new(decoder.take(entry.len)))
    }
}

impl Read for Samples {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let corrupt = |entry: &Entry, cause| {
            io::Error::other(damaged(&format!("the entry {}", entry.name), cause))
        };
        loop {
            let len = self.punctuation.read(buffer)?;
            if len > 0 || buffer.is_empty() || self.punctuation.get_ref().starts_with(b"]") {
                return Ok(len);
            }
            if let Some((entry, reader)) = &mut self.open {
                match reader.read(buffer).map_err(|cause| corrupt(entry, cause))? {
                    0 if reader.crc().sum() == entry.crc => {}
                    0 => {
                        return Err(corrupt(
                            entry,
                            io::Error::other("its checksum does not match"),
                        ));
                    }
                    len => return Ok(len),
                }
            }
            let Some(entry) = self.entries.next() else {
                self.punctuation = Cursor::new(b"]}");
                continue;
            };
            let decoder = self.decoder(&entry).map_err(|cause| corrupt(&entry, cause))?;
            (self.punctuation, self.open) =
                (Cursor::new(&b",\n"[..]), Some((entry, CrcReader::new(decoder))));
        }
    }
}
