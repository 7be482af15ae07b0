//! The stored form of costs, and of the exhibits that have them. Dollars are stored as whole billionths.

use serde::{Deserialize, Serialize};

use crate::query::fold::{Exhibit, Position};
use crate::table::prices::{Cost, Usd};

#[derive(Serialize, Deserialize)]
#[serde(remote = "Cost")]
pub struct StoredCost {
    #[serde(with = "StoredUsd")]
    at_least: Usd,
    is_partial: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Usd")]
struct StoredUsd(u64);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Exhibit")]
pub struct StoredExhibit {
    run: Option<String>,
    name: Option<String>,
    subtool: Option<String>,
    #[serde(skip)]
    text: Option<String>,
    started_at_ms: Option<u64>,
    duration_ms: Option<u64>,
    tokens: Option<u64>,
    #[serde(with = "stored_usd")]
    cost_usd: Option<Usd>,
    position: Option<Position>,
}

/// Serde does not apply a `remote` definition within an `Option` or a `Vec`. This makes a module that does.
macro_rules! stored_within {
    ($module:ident: $container:ident<$item:ident> as $remote:literal, by $map:expr) => {
        pub mod $module {
            use super::*;

            #[derive(Serialize, Deserialize)]
            struct Item(#[serde(with = $remote)] $item);

            #[allow(clippy::ptr_arg, reason = "serde passes a reference to the field itself")]
            pub fn serialize<S: serde::Serializer>(
                items: &$container<$item>,
                serializer: S,
            ) -> Result<S::Ok, S::Error> {
                $map(items.clone(), Item).serialize(serializer)
            }

            pub fn deserialize<'de, D: serde::Deserializer<'de>>(
                from: D,
            ) -> Result<$container<$item>, D::Error> {
                Ok($map($container::deserialize(from)?, |Item(item)| item))
            }
        }
    };
}

stored_within!(stored_usd: Option<Usd> as "StoredUsd", by Option::map);
stored_within!(stored_cost: Option<Cost> as "StoredCost", by Option::map);
stored_within!(stored_exhibits: Vec<Exhibit> as "StoredExhibit", by map_all);

fn map_all<T, U>(items: Vec<T>, convert: impl FnMut(T) -> U) -> Vec<U> {
    items.into_iter().map(convert).collect()
}
