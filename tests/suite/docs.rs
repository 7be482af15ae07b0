//! Examples in the docs.
