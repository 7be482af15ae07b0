//! Parquet has no type for a duration. Those who write one store a bare number, and leave its unit to
//! the Arrow schema that they put in the file's metadata.

use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::file::metadata::FileMetaData;
use polars_arrow_format::ipc::planus::{self, ReadAsRoot};
use polars_arrow_format::ipc::{FieldRef, MessageHeaderRef, MessageRef, TimeUnit, TypeRef};

/// The schema follows a marker and its length.
const PREFIX_BYTES: usize = 8;
/// Far more than any schema has, and an end to one whose fields contain each other.
const MAX_FIELDS: usize = 1 << 20;

/// For each leaf column, the nanoseconds in its unit if it holds durations. A file without a schema
/// that fits its columns has no durations.
pub fn units_ns(metadata: &FileMetaData) -> Vec<Option<i64>> {
    let leaves = metadata.schema_descr().num_columns();
    let stored =
        metadata.key_value_metadata().into_iter().flatten().find(|pair| pair.key == "ARROW:schema");
    let bytes = stored.and_then(|pair| BASE64_STANDARD.decode(pair.value.as_ref()?).ok());
    let units = bytes.and_then(|bytes| units_in_schema(bytes.get(PREFIX_BYTES..)?).ok());
    units.filter(|units| units.len() == leaves).unwrap_or_else(|| vec![None; leaves])
}

fn units_in_schema(message: &[u8]) -> planus::Result<Vec<Option<i64>>> {
    let (mut units, mut waiting) = (Vec::new(), Vec::<FieldRef<'_>>::new());
    let mut children = match MessageRef::read_as_root(message)?.header()? {
        Some(MessageHeaderRef::Schema(schema)) => schema.fields()?,
        _ => None,
    };
    for _ in 0..MAX_FIELDS {
        for child in children
            .into_iter()
            .flat_map(|fields| fields.iter().rev())
            .take(MAX_FIELDS - waiting.len())
        {
            waiting.push(child?);
        }
        let Some(field) = waiting.pop() else { break };
        children = field.children()?.filter(|fields| !fields.is_empty());
        if children.is_none() {
            units.push(match field.type_()? {
                Some(TypeRef::Duration(duration)) => Some(match duration.unit()? {
                    TimeUnit::Second => 1_000_000_000,
                    TimeUnit::Millisecond => 1_000_000,
                    TimeUnit::Microsecond => 1000,
                    TimeUnit::Nanosecond => 1,
                }),
                _ => None,
            });
        }
    }
    Ok(units)
}
