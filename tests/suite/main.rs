//! All integration tests, in one binary so that they link once.

mod causes;
mod cli;
mod compare;
mod contract;
mod corpus;
mod docs;
mod encodings;
mod filters;
mod findings;
mod gates;
mod groups;
mod layers;
mod lenient;
mod limits;
mod logs;
mod many_files;
mod mapping;
mod mcp;
mod mcp_files;
mod output;
mod properties;
mod released;
mod report;
mod snapshots;
mod support;
mod unknown_times;
