pub mod header_rules;
pub mod html;
pub mod path;
pub mod redirects;
pub mod rule;
pub mod signature;
