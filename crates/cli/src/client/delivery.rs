//! Sends a draft's uploads.

use super::api::{Api, Body, Headers};
use super::chunks::{self, CHUNK_BYTES};
use super::packer::{Contents, Parcel, Parcels};
use super::transfer;
use super::upload::Upload;
use anyhow::{Context, Result};
use newsstand_http::path::encode;
use newsstand_model::api::Empty;

/// Sends some of the parcels to the draft at `route`. A file is assembled only after every chunk has been sent.
pub fn send(api: &Api, route: &str, parcels: &Parcels, chosen: &[&Parcel]) -> Result<()> {
    let mut whole = Vec::new();
    let mut chunked = Vec::new();
    let mut assemblies = Vec::new();
    for &parcel in chosen {
        match parcel.contents {
            Contents::Single(_) | Contents::Pack(_) => whole.push(parcel),
            Contents::Chunk(..) => chunked.push(parcel),
            Contents::Assembly(_) => assemblies.push(parcel),
        }
    }
    let name = |upload: &Upload| upload.file().display().to_string();
    let send = |parcel: &&Parcel| match parcel.contents {
        Contents::Single(upload) => api
            .put(&format!("{route}/files{}", encode(&upload.path)), &Headers::new(), Body::File(&upload.file()))
            .with_context(|| name(upload)),
        Contents::Pack(offset) => api.post_bytes(&format!("{route}/packs"), &parcels.read(offset, parcel.bytes)?),
        Contents::Chunk(upload, number) => {
            let route = format!("{route}/chunks/{number}{}", encode(&upload.path));
            api.put(&route, &Headers::new(), Body::Bytes(&chunks::read(upload, number)?)).with_context(|| name(upload))
        }
        Contents::Assembly(upload) => {
            api.post(&format!("{route}/assemble{}", encode(&upload.path)), &Empty {}).with_context(|| name(upload))
        }
    };
    transfer::each("Uploading", "requests", &whole, |parcel| parcel.bytes, send)?;
    transfer::each("Uploading", "chunks", &chunked, |parcel| parcel.bytes, send)?;
    // The Worker holds one chunk of each file that it is checking.
    transfer::each("Checking", "large files", &assemblies, |_| CHUNK_BYTES, send)?;
    Ok(())
}
