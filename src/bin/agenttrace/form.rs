//! The forms in which a report, a comparison or a list can be written.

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

/// Each form has its name for `--format`, and its extensions.
const FORMS: [(AnyForm, &str, &[&str]); 7] = [
    (AnyForm::Page(Form::Text), "text", &[]),
    (AnyForm::Page(Form::Markdown), "markdown", &["md"]),
    (AnyForm::Page(Form::Json), "json", &["json"]),
    (AnyForm::Page(Form::Html), "html", &["html", "htm"]),
    (AnyForm::Table(TableForm::Csv), "csv", &["csv"]),
    (AnyForm::Table(TableForm::Jsonl), "jsonl", &["jsonl", "ndjson"]),
    (AnyForm::Table(TableForm::Parquet), "parquet", &["parquet"]),
];

impl AnyForm {
    /// Parses `--format` for a command that has the forms up to and including `last`.
    pub fn parser(last: &str) -> impl TypedValueParser<Value = Self> + use<> {
        let count =
            FORMS.iter().position(|(_, name, _)| *name == last).map_or(0, |index| index + 1);
        let names = FORMS[..count].iter().map(|&(_, name, _)| name);
        PossibleValuesParser::new(names).map(|chosen| {
            FORMS.iter().find(|(_, name, _)| *name == chosen).expect("it is possible").0
        })
    }

    pub fn of_extension(extension: &str) -> Option<Self> {
        FORMS
            .iter()
            .find(|(.., extensions)| extensions.contains(&extension))
            .map(|&(form, ..)| form)
    }

    /// A command that writes no table takes a table's extension for that of text.
    pub fn page(self) -> Form {
        if let Self::Page(form) = self { form } else { Form::Text }
    }
}
