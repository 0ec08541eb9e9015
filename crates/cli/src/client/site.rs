//! The site's address. A token goes only to an address that passed here: over TLS, or to this machine.

use anyhow::{Context, Result, ensure};
use newsstand_http::path::API;
use std::net::IpAddr;
use ureq::http::Uri;

pub struct Site {
    pub origin: String,
    pub is_local: bool,
}

impl Site {
    /// No error repeats the text, which may be a secret pasted in the wrong place.
    pub fn parse(url: &str) -> Result<Self> {
        const SHAPE: &str = "The site's address must look like https://example.com, with no path, query or password.";
        let uri: Uri = url.trim().parse().ok().context(SHAPE)?;
        let (scheme, authority) = uri.scheme_str().zip(uri.authority()).context(SHAPE)?;
        let bare = matches!(uri.path().trim_end_matches('/'), "" | API) && uri.query().is_none();
        ensure!(bare && matches!(scheme, "http" | "https") && !authority.as_str().contains('@'), SHAPE);

        let host = authority.host().trim_matches(['[', ']']);
        let is_local = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
        ensure!(scheme == "https" || is_local, "http:// would send the token to {host} unencrypted. Use https://.");
        Ok(Self { origin: format!("{scheme}://{authority}"), is_local })
    }
}

#[cfg(test)]
mod tests {
    use super::Site;

    #[test]
    fn the_usual_spellings_give_one_origin() {
        for url in ["https://example.com", "https://example.com/\r\n", "https://example.com/_newsstand/"] {
            assert_eq!(Site::parse(url).unwrap().origin, "https://example.com");
        }
    }

    #[test]
    fn plain_http_is_for_this_machine_only() {
        for url in ["http://localhost:8787", "http://127.0.0.1:8787", "http://[::1]:8787"] {
            assert!(Site::parse(url).unwrap().is_local);
        }
        for url in ["http://example.com", "http://localhost.example.com", "http://127.0.0.1.example.com"] {
            assert!(Site::parse(url).err().unwrap().to_string().contains("unencrypted"));
        }
    }

    #[test]
    fn a_malformed_address_is_refused_without_being_repeated() {
        for url in ["s3cret", "https://me:s3cret@example.com", "https://example.com/s3cret", "ftp://s3cret"] {
            assert!(!format!("{:#}", Site::parse(url).err().unwrap()).contains("s3cret"));
        }
    }
}
