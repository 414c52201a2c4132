//! A seller's response as it is kept, and as the model is shown it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use mime::Mime;
use purser_api::{Delivery, frame, unframe};
use purser_core::Refusal;
use purser_core::text::clipped;
use rmcp::model::ContentBlock;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::files::Files;
use crate::web::{End, Request, Response};

/// In UTF-16 code units, as ada-agent-wallet counts.
pub const PAGE: usize = 20_000;
/// Models take up to 5 MB of base64.
const MOST_IMAGE_BYTES: usize = 3_500_000;
const IMAGES: [(&str, &[u8]); 4] =
    [("png", b"\x89PNG"), ("jpeg", b"\xff\xd8\xff"), ("gif", b"GIF8"), ("webp", b"RIFF")];
const TEXT_SUBTYPES: &str =
    "json xml javascript x-ndjson jsonl yaml x-yaml toml csv graphql x-www-form-urlencoded";
/// A seller never chooses an ending that a desktop would run.
const FILE_ENDINGS: &str =
    "png jpeg gif webp avif tiff bmp pdf zip gzip mpeg wav ogg flac mp4 webm";

pub struct Answer {
    pub head: Head,
    /// Present if it was paid for.
    pub delivery: Option<Delivery>,
    pub body: Bytes,
}

/// A stored format.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Head {
    pub status: u16,
    content_type: Option<String>,
    location: Option<Url>,
    retry_after: Option<String>,
    pub redirect: Option<Redirect>,
    incomplete: Option<String>,
    /// With this, the body is that tool's JSON-RPC answer.
    pub tool: Option<String>,
    pub signed_in: Option<bool>,
}

#[derive(Serialize, Deserialize)]
pub struct Redirect {
    to: Url,
    followed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Content {
    pub truncated: bool,
    bytes: usize,
    next_offset: Option<usize>,
    file: Option<String>,
    file_error: Option<String>,
    pub body: Option<String>,
    #[serde(skip)]
    pub image: Option<ContentBlock>,
}

impl Answer {
    /// `redirected` is the request that it answers, if redirects led there.
    pub fn new(response: Response, redirected: Option<&Request>) -> Self {
        let redirect = match response.redirect() {
            Some(to) => Some(Redirect::not_followed(
                to.clone(),
                "at most 5 are followed, to http(s) URLs, and none from https to http",
            )),
            None => {
                redirected.map(|last| Redirect { to: last.url.clone(), followed: true, note: None })
            }
        };
        let header = |name| response.header(name).map(|value| clipped(&value, 200));
        let incomplete = match response.end {
            End::Whole => None,
            End::OverLimit => {
                Some("the answer is over the limit of 16 MiB, and only that much was kept")
            }
            End::BrokeOff => Some("the connection broke off or timed out before the answer's end"),
        };
        let head = Head {
            status: response.status,
            content_type: header("content-type"),
            location: response.location.clone(),
            retry_after: header("retry-after"),
            redirect,
            incomplete: incomplete.map(str::to_owned),
            tool: None,
            signed_in: None,
        };
        Self { head, delivery: None, body: response.body.into() }
    }

    pub fn of_tool(response: Response, tool: &str) -> Self {
        let mut answer = Self::new(response, None);
        (answer.head.tool, answer.head.content_type) = (Some(tool.to_owned()), None);
        let unreadable = "the answer broke off or is over the limit of 16 MiB, and cannot be read";
        answer.head.incomplete = answer.head.incomplete.map(|_| unreadable.to_owned());
        answer
    }

    /// What the sidecar reads, then what it keeps unread.
    pub fn for_keeping(&self) -> Result<Bytes, Refusal> {
        frame(&self.delivery, &frame(&(&self.head, &self.delivery), &self.body)?)
    }

    pub fn from_kept(kept: &Bytes) -> Result<Self, Refusal> {
        let ((head, delivery), body) = unframe(kept)?;
        Ok(Self { head, delivery, body })
    }

    /// One page of text, or an image, or a file.
    pub fn content(&self, offset: usize, files: &Files) -> Content {
        let kind = self.head.content_type.as_ref().and_then(|kind| kind.parse::<Mime>().ok());
        let Some(text) = self.text(kind.as_ref()) else {
            let image = image(&self.body, kind.as_ref()).filter(|_| self.head.incomplete.is_none());
            let content = Content { bytes: self.body.len(), image, ..Content::default() };
            return content.saved(files, &self.body, ending_for(kind.as_ref()));
        };
        paged(&text, offset, self.delivery.is_some(), files)
    }

    fn text(&self, kind: Option<&Mime>) -> Option<String> {
        let is_text = match kind {
            _ if self.body.is_empty() => true,
            None => str::from_utf8(&self.body).is_ok_and(|text| !text.contains('\0')),
            Some(kind) => {
                let subtype = kind.suffix().unwrap_or(kind.subtype());
                kind.type_() == mime::TEXT || is_among(subtype.as_str(), TEXT_SUBTYPES)
            }
        };
        let charset = kind.and_then(|kind| kind.get_param(mime::CHARSET));
        let encoding = charset.and_then(|name| Encoding::for_label(name.as_str().as_bytes()));
        is_text.then(|| encoding.unwrap_or(UTF_8).decode(&self.body).0.into_owned())
    }
}

/// A model's API rejects the whole conversation over one image that is not what it says.
pub fn image(bytes: &[u8], kind: Option<&Mime>) -> Option<ContentBlock> {
    kind.filter(|kind| bytes.len() <= MOST_IMAGE_BYTES && kind.type_() == mime::IMAGE)?;
    let (subtype, _) = IMAGES.iter().find(|(_, start)| bytes.starts_with(start))?;
    Some(ContentBlock::image(BASE64_STANDARD.encode(bytes), format!("image/{subtype}")))
}

pub fn ending_for(kind: Option<&Mime>) -> &str {
    kind.map(|kind| kind.subtype().as_str())
        .filter(|subtype| is_among(subtype, FILE_ENDINGS))
        .unwrap_or("bin")
}

/// A free answer is not kept, so its rest cannot be read by offset, and is saved instead.
pub fn paged(text: &str, offset: usize, is_kept: bool, files: &Files) -> Content {
    let content = page(text, offset);
    if content.truncated && !is_kept {
        return Content { next_offset: None, ..content }.saved(files, text.as_bytes(), "txt");
    }
    content
}

impl Redirect {
    pub fn not_followed(to: Url, why: &str) -> Self {
        Self { to, followed: false, note: Some(why.to_owned()) }
    }
}

impl Content {
    fn saved(self, files: &Files, contents: &[u8], ending: &str) -> Self {
        match files.save(contents, ending) {
            Ok(path) => Self { file: Some(path.display().to_string()), ..self },
            Err(error) => Self {
                file_error: Some(format!("cannot save it ({error}); set PURSER_FILES_DIR")),
                ..self
            },
        }
    }
}

fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// Never splits a character.
fn page(text: &str, offset: usize) -> Content {
    let (mut body, mut length, mut next_offset) = (String::new(), 0, None);
    for c in text.chars() {
        if length + c.len_utf16() > offset.saturating_add(PAGE) {
            next_offset.get_or_insert(length);
        } else if length >= offset {
            body.push(c);
        }
        length += c.len_utf16();
    }
    Content {
        truncated: next_offset.is_some(),
        bytes: length,
        next_offset,
        body: Some(body),
        ..Content::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_join_up_to_the_whole_text() {
        let text = format!("a{}", "😀".repeat(PAGE));
        let (mut joined, mut offset) = (String::new(), Some(0));
        while let Some(at) = offset {
            let content = page(&text, at);
            assert_eq!(content.bytes, 2 * PAGE + 1);
            joined += &content.body.unwrap();
            offset = content.next_offset;
        }
        assert_eq!(joined, text);
    }
}
