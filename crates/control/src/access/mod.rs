//! Who may do what: visitors' sessions, and editors' tokens.

pub mod logins;
