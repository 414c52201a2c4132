//! Our part of each file, merged into the user's text. An error says why that cannot be done.

use serde_json::{Map, Value, json};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, value};

use super::Launch;

/// Connect's name, which its scripts and its users' permission rules have.
const SERVER: &str = "pearl-connect";
const TOOL_SECONDS: i64 = 2100;
const MARKERS: [&str; 2] = ["<!-- purser:begin -->", "<!-- purser:end -->"];
const IGNORED: [&str; 4] = [".mcp.json*", ".codex/config.toml*", ".venv/", ".purser/"];
const DENIED: [&str; 2] = ["Read(./.mcp.json*)", "Read(./.codex/config.toml*)"];

/// Between its markers. A marker without its partner is the user's text.
pub fn brief(text: &str, brief: &str) -> String {
    let ([begin, end], lines) = (MARKERS, Vec::from_iter(text.split_inclusive('\n')));
    let block = format!("{begin}\n{brief}\n{end}\n");
    let markers = Vec::from_iter(
        lines.iter().map(|line| line.trim()).enumerate().filter(|(_, line)| MARKERS.contains(line)),
    );
    let pair =
        markers.array_windows().find(|[(_, first), (_, second)]| [*first, *second] == MARKERS);
    let Some(&[(first, _), (last, _)]) = pair else { return appended(text, &block) };
    lines
        .iter()
        .take(first)
        .copied()
        .chain([block.as_str()])
        .chain(lines.iter().skip(last + 1).copied())
        .collect()
}

pub fn gitignore(text: &str) -> String {
    let missing = Vec::from_iter(
        IGNORED.into_iter().filter(|pattern| !text.lines().any(|line| line.trim_end() == *pattern)),
    );
    if missing.is_empty() {
        text.to_owned()
    } else {
        appended(text, &format!("# Purser\n{}\n", missing.join("\n")))
    }
}

fn appended(text: &str, block: &str) -> String {
    let gap = match text {
        "" => "",
        _ if text.ends_with('\n') => "\n",
        _ => "\n\n",
    };
    format!("{text}{gap}{block}")
}

/// Claude Code starts the command, and ignores the URL and token, which are for Connect's scripts.
pub fn mcp_json(text: &str, launch: &Launch) -> Result<String, String> {
    let (url, token) = launch.door().unzip();
    let entry = crate::results::merged([json!({
        "type": "stdio",
        "command": launch.program.to_string_lossy(),
        "args": launch.args(),
        "env": launch.variables(),
        "timeout": TOOL_SECONDS * 1000,
        "url": url,
        "headers": token.map(|token| json!({ "Authorization": format!("Bearer {token}") })),
    })]);
    edit_json(text, |file| {
        object(file, "mcpServers")?.insert(SERVER.to_owned(), entry);
        Ok(())
    })
}

pub fn claude_settings(text: &str) -> Result<String, String> {
    edit_json(text, |file| {
        include(object(file, "permissions")?, "deny", &DENIED)?;
        include(file, "enabledMcpjsonServers", &[SERVER])
    })
}

/// A file that lacks nothing keeps its own layout.
fn edit_json(
    text: &str,
    edit: impl FnOnce(&mut Map<String, Value>) -> Result<(), String>,
) -> Result<String, String> {
    let before: Map<String, Value> =
        serde_json::from_str(if text.trim().is_empty() { "{}" } else { text })
            .map_err(|error| format!("it is not a JSON object (line {})", error.line()))?;
    let mut after = before.clone();
    edit(&mut after)?;
    Ok(if after == before { text.to_owned() } else { format!("{:#}\n", Value::Object(after)) })
}

fn object<'a>(
    parent: &'a mut Map<String, Value>,
    key: &str,
) -> Result<&'a mut Map<String, Value>, String> {
    parent
        .entry(key)
        .or_insert(json!({}))
        .as_object_mut()
        .ok_or(format!("its {key} is not an object"))
}

fn include(parent: &mut Map<String, Value>, key: &str, wanted: &[&str]) -> Result<(), String> {
    let list = parent
        .entry(key)
        .or_insert(json!([]))
        .as_array_mut()
        .ok_or(format!("its {key} is not a list"))?;
    let missing = Vec::from_iter(
        wanted.iter().map(|entry| json!(entry)).filter(|entry| !list.contains(entry)),
    );
    list.extend(missing);
    Ok(())
}

/// Connect's entry is replaced whole: with a `url` beside a `command`, Codex loads nothing at all.
pub fn codex_toml(text: &str, launch: &Launch) -> Result<String, String> {
    let mut file: DocumentMut = text
        .parse()
        .map_err(|error: toml_edit::TomlError| format!("it is not TOML ({})", error.message()))?;
    let mut entry = Table::from_iter([
        ("command", value(&*launch.program.to_string_lossy())),
        ("args", value(Array::from_iter(launch.args()))),
        ("env", value(InlineTable::from_iter(launch.variables()))),
        ("tool_timeout_sec", value(TOOL_SECONDS)),
    ]);
    let servers = table(&mut file, "mcp_servers")?;
    if let Some(old) = servers.get(SERVER).and_then(Item::as_table) {
        entry.set_position(old.position());
        old.decor().clone_into(entry.decor_mut());
    }
    servers.insert(SERVER, Item::Table(entry));
    // Scripts in Codex's sandbox reach the sidecar over loopback.
    table(&mut file, "sandbox_workspace_write")?.entry("network_access").or_insert(value(true));
    let (merged, meaning) =
        (file.to_string(), |text: &str| toml::from_str::<toml::Table>(text).ok());
    Ok(if meaning(&merged) == meaning(text) { text.to_owned() } else { merged })
}

fn table<'a>(
    file: &'a mut DocumentMut,
    key: &str,
) -> Result<&'a mut dyn toml_edit::TableLike, String> {
    let mut empty = Table::new();
    empty.set_implicit(true);
    file.entry(key)
        .or_insert(Item::Table(empty))
        .as_table_like_mut()
        .ok_or(format!("its {key} is not a table"))
}
