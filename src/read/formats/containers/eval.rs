//! Inspect's `.eval`, a ZIP of samples, as the JSON log that has those samples.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};

use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use zip::read::ZipFile;
use zip::{CompressionMethod, ZipArchive};

use super::damaged;
use crate::error::Error;
use crate::scan::json::{Raw, compacted};

/// What may stand between the data of one entry and the header of the next.
const DESCRIPTOR_BYTES: [u64; 3] = [0, 16, 24];

/// A header lists the id of each sample, so a real one may have megabytes.
const MAX_HEADER_BYTES: u64 = 64 << 20;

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
    punctuation: Cursor<Cow<'static, [u8]>>,
    open: Option<(Entry, CrcReader<Box<dyn Read>>)>,
}

pub fn open(file: File) -> Result<Samples, Refusal> {
    let corrupt = |cause| Refusal::Damaged(damaged("the ZIP archive", cause));
    let mut archive = ZipArchive::new(BufReader::new(&file)).map_err(corrupt)?;
    // A log that has not ended has only the second.
    let Some(header) =
        ["header.json", "_journal/start.json"].iter().find_map(|it| archive.index_for_name(it))
    else {
        return Err(Refusal::Other("it is a ZIP archive and no Inspect log; unpack it first"));
    };
    let header = Entry::of(&archive.by_index_raw(header).map_err(corrupt)?);
    let (mut entries, mut header_starts) = (Vec::new(), vec![0]);
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(corrupt)?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        let end = entry.data_start().unwrap_or(0).saturating_add(entry.compressed_size());
        header_starts.extend(DESCRIPTOR_BYTES.map(|len| end.saturating_add(len)));
        match name.strip_prefix("samples/").filter(|rest| rest.ends_with(".json")) {
            Some(rest) if rest.contains("_epoch_") && rest.contains("/events/") => {
                return Err(Refusal::Other(
                    "its samples are stored in chunks, a layout of Inspect's that is not read",
                ));
            }
            Some(_) => entries.push(Entry::of(&entry)),
            None => {}
        }
    }
    // No checksum covers the directory, so each entry that is stored must be found in it.
    let stored_names = header_starts.into_iter().filter_map(|start| stored_name(&file, start));
    for name in stored_names.filter(|name| name.starts_with("samples/")) {
        if archive.index_for_name(&name).is_none() {
            return Err(Refusal::Damaged(damaged(
                "the ZIP archive",
                format!("its directory lacks {name}"),
            )));
        }
    }
    drop(archive);
    let opening =
        opening(&header, &file).map_err(|cause| Refusal::Damaged(header.damaged(cause)))?;
    Ok(Samples {
        file,
        entries: entries.into_iter(),
        punctuation: Cursor::new(opening.into()),
        open: None,
    })
}

/// Returns the JSON that comes before the samples. It is one line, with what the header says of them all.
fn opening(header: &Entry, file: &File) -> io::Result<Vec<u8>> {
    let (mut json, mut reader) =
        (Vec::new(), CrcReader::new(header.decoder(file)?.take(MAX_HEADER_BYTES)));
    reader.read_to_end(&mut json)?;
    header.check_sum(&reader)?;
    let mut opening = br#"{"version":2,"status":"","#.to_vec();
    for key in ["eval", "results", "stats"] {
        opening.extend(format!(r#""{key}":"#).bytes());
        opening.extend(&*compacted(Raw(&json).at(key).or(Raw(b"{}")).0));
        opening.push(b',');
    }
    opening.extend(br#""samples":[null"#);
    Ok(opening)
}

/// The name in the header of an entry, if such a header begins at `start`.
fn stored_name(mut file: &File, start: u64) -> Option<String> {
    let mut header = [0; 30];
    file.seek(SeekFrom::Start(start)).and_then(|_| file.read_exact(&mut header)).ok()?;
    let [b'P', b'K', 3, 4, .., low, high, _, _] = header else { return None };
    io::read_to_string(file.take(u16::from_le_bytes([low, high]).into())).ok()
}

impl Entry {
    fn of(entry: &ZipFile<'_, impl Read>) -> Self {
        Self {
            name: String::from_utf8_lossy(entry.name_raw()).into_owned(),
            method: entry.compression(),
            start: entry.data_start().unwrap_or(u64::MAX),
            stored_len: entry.compressed_size(),
            len: entry.size(),
            crc: entry.crc32(),
        }
    }

    fn damaged(&self, cause: io::Error) -> Error {
        damaged(&format!("the entry {}", self.name), cause)
    }

    fn check_sum(&self, read: &CrcReader<impl Read>) -> io::Result<()> {
        (read.crc().sum() == self.crc)
            .then_some(())
            .ok_or_else(|| io::Error::other("its checksum does not match"))
    }

    fn decoder(&self, file: &File) -> io::Result<Box<dyn Read>> {
        let mut file = file.try_clone()?;
        file.seek(SeekFrom::Start(self.start))?;
        let stored = file.take(self.stored_len);
        let decoder: Box<dyn Read> = match self.method {
            CompressionMethod::STORE => Box::new(stored),
            method if method == CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(stored)),
            method if method == CompressionMethod::ZSTD => Box::new(zstd::Decoder::new(stored)?),
            _ => return Err(io::Error::other("its compression is neither deflate nor zstd")),
        };
        Ok(Box::new(decoder.take(self.len)))
    }
}

impl Read for Samples {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let corrupt = |entry: &Entry, cause| io::Error::other(entry.damaged(cause));
        loop {
            let len = self.punctuation.read(buffer)?;
            if len > 0 || buffer.is_empty() || self.punctuation.get_ref().starts_with(b"]") {
                return Ok(len);
            }
            if let Some((entry, reader)) = &mut self.open {
                match reader.read(buffer).map_err(|cause| corrupt(entry, cause))? {
                    0 => entry.check_sum(reader).map_err(|cause| corrupt(entry, cause))?,
                    len => return Ok(len),
                }
            }
            let Some(entry) = self.entries.next() else {
                self.punctuation = Cursor::new(b"]}".into());
                continue;
            };
            let decoder = entry.decoder(&self.file).map_err(|cause| corrupt(&entry, cause))?;
            (self.punctuation, self.open) =
                (Cursor::new(b",\n".into()), Some((entry, CrcReader::new(decoder))));
        }
    }
}
