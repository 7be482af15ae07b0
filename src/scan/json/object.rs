//! How a format says what it reads of a JSON object.

/// Declares a struct, and the key or keys from which each field is read. A field without a key keeps its
/// default, as does one whose key the object lacks.
macro_rules! object {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident $(<$lifetime:lifetime>)? {$(
            $(#[$field_attribute:meta])*
            $field_visibility:vis $field:ident: $type:ty $(= $($key:literal)|+)?,
        )*}
    ) => {
        $(#[$attribute])*
        #[derive(Default)]
        $visibility struct $name $(<$lifetime>)? {$(
            $(#[$field_attribute])*
            $field_visibility $field: $type,
        )*}

        const _: () = {
            use $crate::scan::json::{FromJson, Index, Key, Keys, Object, Watch};
            use $crate::scan::json::walk::{Fields, fill_fields};

            #[allow(non_camel_case_types, dead_code)]
            enum Field { $($field,)* }

            static KEYS: Keys = Keys::new(&[$($($(Key::new($key, Field::$field as u8),)+)?)*]);

            impl<'j, $($lifetime)?> Fields<'j> for $name $(<$lifetime>)?
            where
                $('j: $lifetime, $lifetime: 'j)?
            {
                fn fill_field(&mut self, field: u8, index: &mut Index<'j>) -> Option<()> {
                    match field {
                        $($(_ if field == Field::$field as u8 => {
                            let _ = [$($key),+];
                            self.$field.fill(index)
                        })?)*
                        _ => None,
                    }
                }
            }

            impl<'j, $($lifetime)?> FromJson<'j> for $name $(<$lifetime>)?
            where
                $('j: $lifetime, $lifetime: 'j)?
            {
                #[inline(always)]
                fn fill(&mut self, index: &mut Index<'j>) -> Option<()> {
                    fill_fields(self, &KEYS, index, None)
                }
            }

            impl<'j, $($lifetime)?> Object<'j> for $name $(<$lifetime>)?
            where
                $('j: $lifetime, $lifetime: 'j)?
            {
                #[inline(always)]
                fn fill_watched(
                    &mut self,
                    index: &mut Index<'j>,
                    watch: Option<Watch<'_>>,
                ) -> Option<()> {
                    fill_fields(self, &KEYS, index, watch)
                }
            }
        };
    };
}
pub(crate) use object;
