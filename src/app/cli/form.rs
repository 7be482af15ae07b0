//! The forms in which a report, a comparison or a list can be written, and what a file's name asks for.

use std::path::Path;

use clap::builder::{PossibleValuesParser, TypedValueParser};

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Text,
    Markdown,
    Json,
    Html,
}

/// A form that has nothing but rows.
#[derive(Clone, Copy, PartialEq)]
pub enum TableForm {
    Jsonl,
    Csv,
    Parquet,
}

#[derive(Clone, Copy, PartialEq)]
pub enum AnyForm {
    Page(Form),
    Table(TableForm),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    Gzip,
    Zstd,
}

/// What the extension of a file asks for, before any of compression.
#[derive(Clone, Copy, PartialEq)]
pub enum Named {
    Form(AnyForm),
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
const FORMS: [(AnyForm, &str, &[&str]); 7] = [
    (AnyForm::Page(Form::Text), "text", &[]),
    (AnyForm::Page(Form::Markdown), "markdown", &["md", "markdown"]),
    (AnyForm::Page(Form::Json), "json", &["json"]),
    (AnyForm::Page(Form::Html), "html", &["html", "htm"]),
    (AnyForm::Table(TableForm::Csv), "csv", &["csv"]),
    (AnyForm::Table(TableForm::Jsonl), "jsonl", &["jsonl", "ndjson"]),
    (AnyForm::Table(TableForm::Parquet), "parquet", &["parquet"]),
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

/// A command has the forms up to and including the one named `last`.
fn forms_up_to(last: &str) -> &'static [(AnyForm, &'static str, &'static [&'static str])] {
    &FORMS[..FORMS.iter().position(|(_, name, _)| *name == last).map_or(0, |index| index + 1)]
}

impl AnyForm {
    /// Parses `--format` for a command that has the forms up to and including `last`.
    pub fn parser(last: &str) -> impl TypedValueParser<Value = Self> + use<> {
        let names = forms_up_to(last).iter().map(|&(_, name, _)| name);
        PossibleValuesParser::new(names).map(|chosen| {
            FORMS.iter().find(|(_, name, _)| *name == chosen).expect("it is possible").0
        })
    }

    /// Whether a command whose forms end with `last` has this one.
    pub fn is_up_to(self, last: &str) -> bool {
        forms_up_to(last).iter().any(|&(form, ..)| form == self)
    }

    pub fn names_up_to(last: &str) -> String {
        forms_up_to(last).iter().map(|&(_, name, _)| name).collect::<Vec<_>>().join(", ")
    }

    /// A table is no page, and has the defaults of text.
    pub fn page(self) -> Form {
        if let Self::Page(form) = self { form } else { Form::Text }
    }
}
