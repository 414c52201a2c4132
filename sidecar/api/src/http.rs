//! How every HTTP client of ours is set up.

use reqwest::{ClientBuilder, Response, redirect};
use url::Url;

/// For URLs with the scheme of `url`. Follows no redirect and uses no proxy, since either would
/// take a request somewhere that nobody checked.
pub fn client_builder(url: &Url) -> ClientBuilder {
    let builder = reqwest::Client::builder()
        .no_proxy()
        .redirect(redirect::Policy::none())
        .user_agent(concat!("purser/", env!("CARGO_PKG_VERSION")));
    // Loading the system's certificates takes longer than a whole payment.
    if url.scheme() == "https" { builder } else { builder.tls_certs_only([]) }
}

/// Appends the body to `body`, up to `most` bytes in all. Returns whether that was the whole of it.
pub async fn read_bounded(
    response: &mut Response,
    body: &mut Vec<u8>,
    most: usize,
) -> reqwest::Result<bool> {
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > most {
            body.truncate(most);
            return Ok(false);
        }
    }
    Ok(true)
}
