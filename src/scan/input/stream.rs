//! An opened input: its bytes decompressed and decoded, with a prefix that can be replayed.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::ops::Range;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::aligned::AlignedBuffer;
use super::fill::fill;
use super::progress::Progress;
use super::zstd_frames::{self, Frames};
use crate::error::Error;
use crate::scan::pool::Pool;

type BoxedReader<'a> = Box<dyn Read + 'a>;

const MAGIC_BYTES: usize = 4;
const COMPRESSED_BUFFER_BYTES: usize = 64 << 10;

/// UTF-8 text, unless the input is at fault.
pub struct Stream<'a> {
    /// Read ahead for detection. `prefix[replayed..prefix_len]` is what `read` hands out first.
    prefix: AlignedBuffer,
    prefix_len: usize,
    replayed: usize,
    /// A failure met while reading ahead, held until the bytes before it have been handed out.
    failure: Option<io::Error>,
    has_ended: bool,
    rest: BoxedReader<'a>,
    pub progress: Progress,
    /// A regular file, and its first bytes as stored.
    file: Option<(SizedFile, Vec<u8>)>,
}

impl<'a> Stream<'a> {
    pub fn from_reader(
        reader: BoxedReader<'a>,
        progress: &Progress,
        pool: &Pool,
    ) -> io::Result<Self> {
        Self::new(reader, None, progress, pool)
    }

    pub fn from_file(mut file: File, progress: &Progress, pool: &Pool) -> io::Result<Self> {
        let metadata = file.metadata()?;
        // Files under /proc have content but no length.
        if metadata.is_file() && metadata.len() > 0 && file.stream_position()? == 0 {
            let file = SizedFile { file: Arc::new(file), len: metadata.len(), at: 0 };
            return Self::new(Box::new(file.clone()), Some(file), progress, pool);
        }
        enlarge_pipe(&file);
        Self::new(Box::new(file), None, progress, pool)
    }

    fn new(
        raw: BoxedReader<'a>,
        file: Option<SizedFile>,
        progress: &Progress,
        pool: &Pool,
    ) -> io::Result<Self> {
        let mut raw = Metered(raw, progress.clone());
        let mut magic = Vec::new();
        raw.by_ref().take(MAGIC_BYTES as u64).read_to_end(&mut magic)?;
        let bytes = decompress(&magic, io::Cursor::new(magic.clone()).chain(raw), pool);
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Ok(Self { file: file.map(|file| (file, magic)), ..Self::of_json(text, progress) })
    }

    /// For text that needs no decoding, and whose bytes are counted elsewhere.
    pub fn of_json(text: impl Read + 'a, progress: &Progress) -> Self {
        let (rest, progress) = (Box::new(text), progress.clone());
        Self {
            prefix: AlignedBuffer::default(),
            prefix_len: 0,
            replayed: 0,
            failure: None,
            has_ended: false,
            rest,
            progress,
            file: None,
        }
    }

    /// For a format that needs seeking. What is not a plain file is copied to a temporary one.
    #[cfg(any(feature = "parquet", feature = "zip"))]
    pub fn into_file(mut self) -> crate::error::Result<File> {
        if let Some(plain) = self.plain_file() {
            plain.count(0, plain.len() as usize);
            return plain.file.file.try_clone().map_err(Error::reading);
        }
        let mut file = tempfile::tempfile().map_err(no_room)?;
        self.copy_to(&mut file).map(|()| file)
    }

    /// Likewise, for a format that many threads read at once.
    #[cfg(feature = "parquet")]
    pub fn into_plain_file(self) -> crate::error::Result<PlainFile> {
        let progress = self.progress.clone();
        let file = self.into_file()?;
        let len = file.metadata().map_err(Error::reading)?.len();
        let file = SizedFile { file: Arc::new(file), len, at: 0 };
        Ok(PlainFile { file, prefix: Arc::default(), prefix_len: 0, progress })
    }

    #[cfg(any(feature = "parquet", feature = "sqlite", feature = "zip"))]
    pub fn copy_to(&mut self, file: &mut File) -> crate::error::Result<()> {
        let mut buffer = AlignedBuffer::new(COMPRESSED_BUFFER_BYTES);
        while let len @ 1.. = self.read(&mut buffer).map_err(Error::reading)? {
            io::Write::write_all(file, &buffer[..len]).map_err(no_room)?;
        }
        Ok(())
    }

    /// The first `len` bytes, or fewer if the input ends or fails before that.
    pub fn prefix(&mut self, len: usize) -> &[u8] {
        let have = self.prefix_len;
        if have < len && !self.has_ended {
            self.prefix.grow_to(len);
            let (read, failure) = fill(&mut self.rest, &mut self.prefix[have..len]);
            self.prefix_len += read;
            (self.failure, self.has_ended) = (failure, self.prefix_len < len);
        }
        &self.prefix[..self.prefix_len]
    }

    /// Fails if reading ahead did.
    pub fn check(&mut self) -> io::Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Whether it is a file whose stored bytes are the text itself, which threads can read anywhere.
    pub fn is_plain_file(&mut self) -> bool {
        self.prefix(MAGIC_BYTES);
        let prefix = &self.prefix[..self.prefix_len];
        self.file.as_ref().is_some_and(|(_, magic)| prefix.starts_with(magic))
    }

    /// Once this has given the file, the stream must not be read.
    pub fn plain_file(&mut self) -> Option<PlainFile> {
        if !self.is_plain_file() {
            return None;
        }
        let (file, _) = self.file.take()?;
        Some(PlainFile {
            file,
            prefix: Arc::new(std::mem::take(&mut self.prefix)),
            prefix_len: std::mem::take(&mut self.prefix_len),
            progress: self.progress.clone(),
        })
    }
}

pub fn no_room(cause: io::Error) -> Error {
    Error::in_temporary_folder("a copy of the input", cause)
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.progress.check_cancelled()?;
        if self.replayed < self.prefix_len {
            let len = (&self.prefix[self.replayed..self.prefix_len]).read(buffer)?;
            self.replayed += len;
            return Ok(len);
        }
        self.check()?;
        self.rest.read(buffer)
    }
}

/// A larger pipe means fewer switches between its writer and us. It is fine to be refused.
pub fn enlarge_pipe(_file: &File) {
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(_file, 1 << 20);
}

fn decompress<'a>(magic: &[u8], raw: impl Read + 'a, pool: &Pool) -> BoxedReader<'a> {
    let buffered = |raw| BufReader::with_capacity(COMPRESSED_BUFFER_BYTES, raw);
    match magic {
        [0x1F, 0x8B, ..] => Box::new(Decompressed("gzip", MultiGzDecoder::new(buffered(raw)))),
        // A frame, or the skippable frame that pzstd starts with.
        [0x28, 0xB5, 0x2F, 0xFD] | [0x50..=0x5F, 0x2A, 0x4D, 0x18] => {
            Box::new(Decompressed("zstd", Frames::new(raw, pool)))
        }
        _ => Box::new(raw),
    }
}

/// Names the compression in a decoder's errors.
struct Decompressed<R>(&'static str, R);

impl<R: Read> Read for Decompressed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.read(buffer).map_err(|cause| match cause.kind() {
            io::ErrorKind::Interrupted => cause,
            _ if cause.to_string() == zstd_frames::window_too_large() => {
                let action = "decompress the zstd stream, whose window passes the limit of 128 MiB";
                let hint = "pipe it through zstd -dc --long=31".to_owned();
                io::Error::other(Error::io(action, cause).with_hint(hint))
            }
            kind => {
                let which =
                    if kind == io::ErrorKind::UnexpectedEof { "cut short" } else { "corrupt" };
                let action = format!("decompress the {} stream, which may be {which}", self.0);
                io::Error::other(Error::io(&action, cause))
            }
        })
    }
}

/// Reports the bytes that pass through it.
struct Metered<R>(R, Progress);

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&len| self.1.advance(len as u64))
    }
}

/// A regular file, read to the length that it had when opened: no further if it grows, and with
/// an error if it shrinks. Positioned reads rather than a map, which a truncation turns into SIGBUS.
#[derive(Clone)]
struct SizedFile {
    file: Arc<File>,
    len: u64,
    at: u64,
}

impl Read for SizedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.len.saturating_sub(self.at).min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        #[cfg(unix)]
        let len = std::os::unix::fs::FileExt::read_at(&*self.file, &mut buffer[..wanted], self.at)?;
        #[cfg(windows)]
        let len =
            std::os::windows::fs::FileExt::seek_read(&*self.file, &mut buffer[..wanted], self.at)?;
        if len == 0 {
            return Err(io::Error::other("the file was cut short while it was being read"));
        }
        self.at += len as u64;
        Ok(len)
    }
}

/// Uncompressed UTF-8 in a regular file.
#[derive(Clone)]
pub struct PlainFile {
    file: SizedFile,
    /// What detection has read and counted already, which for a small file is all of it.
    prefix: Arc<AlignedBuffer>,
    prefix_len: usize,
    progress: Progress,
}

impl PlainFile {
    pub fn len(&self) -> u64 {
        self.file.len
    }

    /// As [`fill`], from an offset.
    pub fn fill_at(&self, at: u64, buffer: &mut [u8]) -> (usize, Option<io::Error>) {
        if let Err(cancelled) = self.progress.check_cancelled() {
            return (0, Some(cancelled));
        }
        let known = &self.prefix[at.min(self.prefix_len as u64) as usize..self.prefix_len];
        let rest = SizedFile { at: at + known.len() as u64, ..self.file.clone() };
        fill(&mut known.chain(rest), buffer)
    }

    /// Reads some of the file.
    pub fn stretch(&self, bytes: Range<u64>) -> impl Read + '_ {
        let known = &self.prefix[..self.prefix_len.min(bytes.end as usize)];
        let known = known.get(bytes.start as usize..).unwrap_or_default();
        let at = bytes.start + known.len() as u64;
        known.chain(SizedFile { at, len: bytes.end, ..self.file.clone() })
    }

    #[cfg(feature = "parquet")]
    pub fn reader_at(&self, at: u64) -> impl Read + Send + use<> {
        SizedFile { at, ..self.file.clone() }
    }

    /// Reports a stretch of the file as read.
    pub fn count(&self, at: u64, len: usize) {
        self.progress.advance((at + len as u64).saturating_sub(at.max(self.prefix_len as u64)));
    }
}
