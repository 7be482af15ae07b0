//! The forms in which a report, a comparison or a list can be written, and what a file's name asks for.

use std::path::Path;

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Text,
    Markdown,
    Json,
    Html,
    Csv,
    Jsonl,
    Parquet,
    /// The runs of an evaluation, as its files have them.
    Records,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    Gzip,
    Zstd,
}

/// What the extension of a file asks for, before any of compression.
#[derive(Clone, Copy, PartialEq)]
pub enum Named {
    Form(Form),
    /// A form or a compression that no command writes.
    Foreign,
    Nothing,
}

/// Whoever gives one of these extensions expects what we do not write. Any other unknown one, such as
/// `.txt`, `.log` or a date, says nothing of the form.
const FOREIGN_EXTENSIONS: &str = "\
    7z adoc arrow arrows avro br bson bz2 cbor db dbf doc docx dta duckdb eval feather gif gz h5 hdf5 \
    ipc ipynb jpeg jpg json5 lz lz4 lzma lzo mdb msgpack npy npz numbers ods odt orc parq pb pdf pickle \
    pkl png ppt pptx pq ps psv rar rds rst rtf sav snappy sql sqlite sqlite3 svg sz tab tar tex tgz toml \
    tsv txz webp xhtml xls xlsb xlsm xlsx xml xz yaml yml z zip zst zstd";

/// Each form has its name for `--format`, and its extensions.
const FORMS: [(Form, &str, &[&str]); 8] = [
    (Form::Text, "text", &[]),
    (Form::Markdown, "markdown", &["md", "markdown"]),
    (Form::Json, "json", &["json"]),
    (Form::Html, "html", &["html", "htm"]),
    (Form::Csv, "csv", &["csv"]),
    (Form::Jsonl, "jsonl", &["jsonl", "ndjson"]),
    (Form::Parquet, "parquet", &["parquet"]),
    (Form::Records, "records", &[]),
];

fn extension(path: &Path) -> Option<String> {
    Some(path.extension()?.to_str()?.to_ascii_lowercase())
}

impl Compression {
    pub fn of_name(path: &Path) -> Option<Self> {
        match &*extension(path)? {
            "gz" | "gzip" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }
}

impl Named {
    pub fn of(path: &Path) -> Self {
        let inner = path.file_stem().filter(|_| Compression::of_name(path).is_some());
        let Some(extension) = extension(inner.map_or(path, Path::new)) else {
            return Self::Nothing;
        };
        match FORMS.iter().find(|(.., extensions)| extensions.contains(&&*extension)) {
            Some(&(form, ..)) => Self::Form(form),
            None if FOREIGN_EXTENSIONS.split(' ').any(|foreign| foreign == extension) => {
                Self::Foreign
            }
            None => Self::Nothing,
        }
    }
}

impl Form {
    pub fn name(self) -> &'static str {
        FORMS.iter().find(|(form, ..)| *form == self).map_or("", |(_, name, _)| name)
    }

    /// Whether it has nothing but rows.
    pub fn is_table(self) -> bool {
        matches!(self, Self::Csv | Self::Jsonl | Self::Parquet)
    }
}
