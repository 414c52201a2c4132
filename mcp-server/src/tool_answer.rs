//! Another server's tool result, as the model is shown it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purser_core::text::clipped;
use rmcp::model::ContentBlock;
use serde_json::{Value, json};

use crate::answer::{self, PAGE};
use crate::files::Files;
use crate::remote::message;
use crate::results::merged;

const MOST_IMAGES: usize = 8;
/// The rest stay in the text, as base64.
const MOST_FILES: usize = 32;

pub struct ToolAnswer {
    pub fields: Value,
    pub images: Vec<ContentBlock>,
    pub is_error: bool,
}

impl ToolAnswer {
    /// `body` is a JSON-RPC answer, or whatever came in its place. Only a kept one can be read on.
    pub fn read(body: &[u8], offset: usize, is_kept: bool, files: &Files) -> Self {
        let mut message = message::parse(body);
        let is_error = !message::has_succeeded(&message);
        let mut take = |at| message.pointer_mut(at).map(Value::take).unwrap_or_default();
        let (mut content, structured) =
            (take("/result/content"), take("/result/structuredContent"));
        let error = match (take("/error"), take("/result")) {
            (Value::Null, Value::Null) => {
                json!({ "message": clipped(&String::from_utf8_lossy(body), 2000) })
            }
            (Value::Null, result)
                if result.get("resultType").is_some_and(|kind| kind != "complete") =>
            {
                json!({ "message": "the tool asks for more input, which this wallet cannot give" })
            }
            (error, _) => error,
        };
        let blocks = content
            .as_array_mut()
            .into_iter()
            .flatten()
            .filter(|block| block.get("text").is_none())
            .take(MOST_FILES);
        let images = Vec::from_iter(blocks.filter_map(|block| save_binary(block, files)));
        let content = if content.is_null() { json!([]) } else { content };

        let mut page = answer::paged(&content.to_string(), offset, is_kept, files);
        let text = page.body.take();
        let content = if page.truncated || offset > 0 { json!(text) } else { content };
        let rest = [("structuredContent", structured), ("error", error)]
            .map(|(name, value)| whole_or_saved(name, value, files));
        let images = images.into_iter().take(if offset == 0 { MOST_IMAGES } else { 0 }).collect();
        Self {
            fields: merged([json!(page), json!({ "content": content }), merged(rest)]),
            images,
            is_error,
        }
    }
}

fn whole_or_saved(name: &str, value: Value, files: &Files) -> Value {
    let text = value.to_string();
    if text.len() <= PAGE {
        json!({ name: value })
    } else {
        json!({ format!("{name}File"): saved(files, text.as_bytes(), "json") })
    }
}

/// Puts a file's path in place of a block's base64. Returns the image, if it is one that can be shown.
fn save_binary(block: &mut Value, files: &Files) -> Option<ContentBlock> {
    let holder = if block.get("resource").is_some() { block.get_mut("resource")? } else { block };
    let fields = holder.as_object_mut()?;
    let key = ["data", "blob"].into_iter().find(|key| fields.contains_key(*key))?;
    let bytes = BASE64_STANDARD.decode(fields.get(key)?.as_str()?).ok()?;
    let kind = fields.get("mimeType").and_then(|kind| kind.as_str()?.parse().ok());
    fields.shift_remove(key);
    fields
        .insert("file".to_owned(), json!(saved(files, &bytes, answer::ending_for(kind.as_ref()))));
    answer::image(&bytes, kind.as_ref())
}

fn saved(files: &Files, bytes: &[u8], ending: &str) -> String {
    files.save(bytes, ending).map_or_else(
        |error| format!("not saved ({error}); set PURSER_FILES_DIR"),
        |path| path.display().to_string(),
    )
}
