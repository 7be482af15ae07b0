//! Puts a nested row together from its leaf columns.

use std::ops::Range;

use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::{SchemaDescriptor, Type};

use super::column::Column;
use crate::read::formats::containers::pipeline::{close, write};

const MAX_DEPTH: i16 = 64;

pub struct Nesting {
    /// Its key and a colon.
    key: Vec<u8>,
    repetition: Repetition,
    /// The definition level at which it is there, and the repetition level that adds to it.
    levels: [i16; 2],
    /// Among the columns that are read.
    leaves: Range<usize>,
    kind: Kind,
}

enum Kind {
    Leaf,
    Object(Vec<Nesting>),
    /// One of the groups that Parquet puts round a list, a map or an element.
    Wrapper(Box<Nesting>),
    /// A map's key and its value.
    Entry(Box<[Nesting; 2]>),
}

impl Nesting {
    /// With the numbers of the leaf columns that it needs.
    pub fn of_table(
        schema: &SchemaDescriptor,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Option<(Self, Vec<usize>)> {
        let leaves = (0..schema.num_columns())
            .filter(|&leaf| is_wanted(schema.get_column_root(leaf).name()));
        let (fields, mut count) = (schema.root_schema().get_fields().iter(), 0);
        let fields = fields
            .filter(|field| is_wanted(field.name()))
            .map(|field| Self::of(field, None, [0; 3], &mut count));
        let kind = Kind::Object(fields.collect::<Option<_>>()?);
        let row = Self {
            key: Vec::new(),
            repetition: Repetition::REQUIRED,
            levels: [0; 2],
            leaves: 0..count,
            kind,
        };
        Some((row, leaves.collect()))
    }

    /// `above` has the levels and the depth of `parent`, and `count` the leaves so far.
    fn of(field: &Type, parent: Option<&Type>, above: [i16; 3], count: &mut usize) -> Option<Self> {
        let (info, first_leaf) = (field.get_basic_info(), *count);
        let repetition =
            if info.has_repetition() { info.repetition() } else { Repetition::REQUIRED };
        let steps = [repetition != Repetition::REQUIRED, repetition == Repetition::REPEATED, true];
        let levels: [i16; 3] = std::array::from_fn(|index| above[index] + i16::from(steps[index]));
        if levels[2] >= MAX_DEPTH {
            return None;
        }
        let is = |field: Option<&Type>, kind| {
            field.is_some_and(|it| it.get_basic_info().converted_type() == kind)
        };
        let is_map =
            |field| is(field, ConvertedType::MAP) || is(field, ConvertedType::MAP_KEY_VALUE);
        let kind = if field.is_primitive() {
            *count += 1;
            Kind::Leaf
        } else {
            let children =
                field.get_fields().iter().map(|child| Self::of(child, Some(field), levels, count));
            let mut children: Vec<Self> = children.collect::<Option<_>>()?;
            // Older writers leave out the group round an element, and name the element so.
            let wraps_element = is(parent, ConvertedType::LIST)
                && field.name() != "array"
                && !field.name().ends_with("_tuple");
            match children.len() {
                2 if is_map(parent) => Kind::Entry(children.try_into().ok()?),
                1 if wraps_element
                    || is(Some(field), ConvertedType::LIST)
                    || is_map(Some(field)) =>
                {
                    Kind::Wrapper(children.pop()?.into())
                }
                _ => Kind::Object(children),
            }
        };
        let mut key = Vec::new();
        write(&mut key, &field.name());
        key.push(b':');
        Some(Self {
            key,
            repetition,
            levels: [levels[0], levels[1]],
            leaves: first_leaf..*count,
            kind,
        })
    }

    /// `None` if the columns do not fit together.
    pub fn write(&self, columns: &mut [Column], json: &mut Vec<u8>) -> Option<()> {
        let is_there = !self.passes_null(columns)?;
        match (self.repetition, is_there) {
            (Repetition::REPEATED, mut has_more) => {
                let brackets = if matches!(self.kind, Kind::Entry(_)) { b"{}" } else { b"[]" };
                json.push(brackets[0]);
                while has_more {
                    self.write_content(columns, json)?;
                    json.push(b',');
                    has_more = columns[self.leaves.start].repetition() == self.levels[1];
                }
                close(json, &brackets[1..]);
            }
            (_, true) => self.write_content(columns, json)?,
            (_, false) => json.extend(b"null"),
        }
        Some(())
    }

    /// A null or an empty list has one entry in each leaf below it.
    #[inline]
    fn passes_null(&self, columns: &mut [Column]) -> Option<bool> {
        let leaves = &mut columns[self.leaves.clone()];
        let is_null = match leaves.first() {
            Some(_) if self.repetition == Repetition::REQUIRED => false,
            Some(first) => first.definition()? < self.levels[0],
            None => true,
        };
        if is_null {
            for leaf in leaves {
                leaf.pass_null();
            }
        }
        Some(is_null)
    }

    fn write_content(&self, columns: &mut [Column], json: &mut Vec<u8>) -> Option<()> {
        match &self.kind {
            Kind::Leaf => columns[self.leaves.start].write_value(json)?,
            Kind::Wrapper(inner) => inner.write(columns, json)?,
            Kind::Entry(entry) => {
                let start = json.len();
                entry[0].write(columns, json)?;
                if json[start] != b'"' {
                    let key = json.split_off(start);
                    write(json, &String::from_utf8_lossy(&key));
                }
                json.push(b':');
                entry[1].write(columns, json)?;
            }
            Kind::Object(members) => {
                json.push(b'{');
                for member in members {
                    // A table has a column for every key that any row has, so null means absent.
                    if member.repetition == Repetition::OPTIONAL && member.passes_null(columns)? {
                        continue;
                    }
                    let start = json.len();
                    json.extend_from_slice(&member.key);
                    match member.repetition {
                        Repetition::OPTIONAL => member.write_content(columns, json)?,
                        _ => member.write(columns, json)?,
                    }
                    // A float that is not a number is written as null too.
                    if &json[start + member.key.len()..] == b"null" {
                        json.truncate(start)
                    } else {
                        json.push(b',')
                    }
                }
                close(json, b"}");
            }
        }
        Some(())
    }
}
