//! From revision 2026-07-28, a call repeats its tool's name and marked arguments as headers.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::ToolCall;

const MOST_HEADERS: usize = 64;

pub fn of_call(call: &ToolCall, description: Option<&Value>) -> HeaderMap {
    let mut named = vec![("mcp-name".to_owned(), call.name.clone())];
    if let Some(schema) = description.and_then(|tool| tool.get("inputSchema")) {
        add_marked(schema, &call.arguments, &mut named);
    }
    let header =
        |(name, text): (String, String)| Some((name.parse::<HeaderName>().ok()?, value(&text)?));
    named.into_iter().take(MOST_HEADERS).filter_map(header).collect()
}

fn add_marked(schema: &Value, argument: &Value, named: &mut Vec<(String, String)>) {
    if let Some(name) = schema.get("x-mcp-header").and_then(Value::as_str) {
        let text = match argument {
            Value::String(text) => Some(text.clone()),
            Value::Bool(_) | Value::Number(_) => Some(argument.to_string()),
            _ => None,
        };
        named.extend(text.map(|text| (format!("mcp-param-{name}"), text)));
    }
    for (name, inner) in argument.as_object().into_iter().flatten() {
        if let Some(schema) = schema.get("properties").and_then(|properties| properties.get(name)) {
            add_marked(schema, inner, named);
        }
    }
}

fn value(text: &str) -> Option<HeaderValue> {
    let is_plain = text.trim() == text
        && text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && !text.starts_with("=?base64?");
    if is_plain {
        text.parse().ok()
    } else {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(text)).parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn marked_arguments_become_headers_and_stay_text() {
        let marked = |name| json!({ "x-mcp-header": name });
        let properties = json!({ "a": marked("A"), "b": { "properties": { "c": marked("C") } }, "d": marked("bad name"), "e": {} });
        let arguments = json!({ "a": "x\r\ny", "b": { "c": 7 }, "d": "1", "e": "2" });
        let call = ToolCall { name: "find".to_owned(), arguments, transport: None };
        let headers = of_call(&call, Some(&json!({ "inputSchema": { "properties": properties } })));
        let headers = Vec::from_iter(
            headers.iter().map(|(name, value)| format!("{name}: {}", value.to_str().unwrap())),
        );
        assert_eq!(
            headers,
            ["mcp-name: find", "mcp-param-a: =?base64?eA0KeQ==?=", "mcp-param-c: 7"]
        );
    }
}
