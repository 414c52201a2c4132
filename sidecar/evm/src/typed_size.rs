//! A bound on the work of hashing typed data. Two kilobytes of types that each name the next one
//! twice expand to a billion fields.

use std::collections::BTreeMap;

use purser_core::{Refusal, Rule};
use serde::Deserialize;
use serde_json::Value;

const MOST_BYTES: usize = 64 << 10;
const MOST_TYPE_BYTES: usize = 128;
const MOST_DEPTH: usize = 16;
const MOST_FIELDS: usize = 2048;

#[derive(Deserialize)]
struct Field {
    #[serde(rename = "type")]
    kind: String,
}

pub fn check(data: &Value) -> Result<(), Refusal> {
    let bad = |why: &str| Rule::BadRequest.because(format!("the typed data {why}"));
    if data.to_string().len() > MOST_BYTES {
        return Err(bad(&format!("has more than {MOST_BYTES} bytes")));
    }
    let types =
        data.get("types").and_then(|types| BTreeMap::<String, Vec<Field>>::deserialize(types).ok());
    let types = types
        .ok_or_else(|| bad("must be an object with types, primaryType, domain and message"))?;
    is_small(&types)
        .then_some(())
        .ok_or_else(|| bad("has types that are too large, or that contain themselves"))
}

/// Each round counts the fields of each type one level deeper, until the counts stand still.
fn is_small(types: &BTreeMap<String, Vec<Field>>) -> bool {
    if types.values().flatten().any(|field| field.kind.len() > MOST_TYPE_BYTES) {
        return false;
    }
    let mut sizes = BTreeMap::<&str, usize>::new();
    for _ in 0..=MOST_DEPTH {
        let size = |field: &Field| {
            let names = field.kind.split(['[', ']', '(', ')', ',']);
            names.map(|name| 1 + sizes.get(name.trim()).unwrap_or(&0)).sum::<usize>()
        };
        let deeper: BTreeMap<_, usize> = types
            .iter()
            .map(|(name, fields)| (name.as_str(), fields.iter().map(size).sum()))
            .collect();
        if deeper.values().any(|&size| size > MOST_FIELDS) {
            return false;
        }
        if deeper == sizes {
            return true;
        }
        sizes = deeper;
    }
    false
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn doubling(depth: usize) -> Value {
        let level = |at| {
            let field = json!({ "name": "a", "type": format!("T{}[]", at + 1) });
            (format!("T{at}"), json!([field, field]))
        };
        json!({ "types": Value::from_iter((0..depth).map(level)) })
    }

    #[test]
    fn only_types_that_expand_to_little_pass() {
        assert_eq!(check(&doubling(6)), Ok(()));
        let of = |kind: &str| json!({ "types": { "A": [{ "name": "a", "type": kind }] } });
        for data in [doubling(30), json!(doubling(2).to_string()), of("A[]"), of(&"[]".repeat(999))]
        {
            assert_eq!(check(&data).unwrap_err().rule, Rule::BadRequest);
        }
    }
}
