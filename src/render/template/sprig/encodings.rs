//! Functions for JSON, base64 and digests.

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use serde_json::Value;

use super::args::{Args, Function, Outcome};
use crate::api::sha256;

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("toJson", |args| Ok(escape_html(&args.value(0)?.to_string()))),
    ("toPrettyJson", |args| Ok(escape_html(&format!("{:#}", args.value(0)?)))),
    ("toRawJson", |args| Ok(args.value(0)?.to_string().into())),
    ("fromJson", |args| Ok(serde_json::from_str(args.text(0)?).unwrap_or_default())),
    ("b64enc", |args| Ok(BASE64_STANDARD.encode(args.text(0)?).into())),
    ("b64dec", decode_base64),
    ("sha1sum", |args| Ok(hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, args.text(0)?.as_bytes())).into())),
    ("sha256sum", |args| Ok(sha256(&[args.text(0)?.as_bytes()]).into())),
];

/// Go's JSON writer escapes these characters.
fn escape_html(json: &str) -> Value {
    json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026").into()
}

fn decode_base64(args: Args<'_>) -> Outcome {
    let bytes = BASE64_STANDARD.decode(args.text(0)?).map_err(|_| "the text is not base64")?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
