//! Traces that are made of spans, which come in no order.

pub mod flat;
pub mod jaeger;
pub mod langfuse;
pub mod otlp;
mod usage_details;
