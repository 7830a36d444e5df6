//! A model server for Codex. It has the agent run one command, and then says that it is done.

use serde_json::{Value, json};

use super::World;
use super::http::Server;

pub const LAST_WORDS: &str = "The edit is made.";
pub const ACCESS_TOKEN: &str = "made-up-access-token";
pub const REFRESH_TOKEN: &str = "made-up-refresh-token";
pub const API_KEY: &str = "made-up-api-key";

const PORT: u16 = 8080;

pub fn start(command: &'static str) -> Server {
    Server::start(PORT, move |request| {
        let body: Value = serde_json::from_slice(&request.body).ok()?;
        let is_output =
            |item: &Value| item["type"].as_str().is_some_and(|kind| kind.ends_with("call_output"));
        let say = |text: &str| json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": text }] });
        let item = if body["text"].to_string().contains("json_schema") {
            say(r#"{"title":"An edit"}"#)
        } else if body["input"].as_array()?.iter().any(is_output) {
            say(LAST_WORDS)
        } else {
            let arguments = json!({ "cmd": command }).to_string();
            json!({ "type": "function_call", "name": "exec_command", "call_id": "call", "arguments": arguments })
        };
        let events = [
            json!({ "type": "response.output_item.done", "item": item }),
            json!({ "type": "response.completed", "response": { "id": "response" } }),
        ];
        Some((
            "text/event-stream",
            events.map(|event| format!("data: {event}\n\n")).concat().into(),
        ))
    })
}

/// A script for the box, which points its Codex at the mock.
pub fn settings_script() -> String {
    format!(
        r#"mkdir -p ~/.codex && cat > ~/.codex/config.toml <<'END'
model_provider = "mock"
analytics.enabled = false
[model_providers.mock]
name = "mock"
base_url = "http://model.test:{PORT}/v1"
requires_openai_auth = true
END"#
    )
}

pub fn log_in_with_key(world: &World) {
    world.write(
        "../.codex/auth.json",
        &json!({ "auth_mode": "apikey", "OPENAI_API_KEY": API_KEY }).to_string(),
    );
}

pub fn log_in_with_subscription(world: &World) {
    let tokens = json!({ "id_token": "e30.e30.e30", "access_token": ACCESS_TOKEN, "refresh_token": REFRESH_TOKEN });
    world.write(
        "../.codex/auth.json",
        &json!({ "auth_mode": "chatgpt", "tokens": tokens }).to_string(),
    );
}
