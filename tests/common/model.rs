//! The providers of Codex and Claude Code, at their real names. They have the agent run one
//! command, and then say that it is done. Every key here is made up.

use std::sync::atomic::{AtomicU32, Ordering};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::World;
use super::tls::{Response, Server, typed};

pub const LAST_WORDS: &str = "The edit is made.";
/// In every secret.
pub const MADE_UP: &str = "made-up";
pub const ACCESS_TOKEN: &str = "made-up-access-token";
pub const REFRESH_TOKEN: &str = "made-up-refresh-token";
pub const API_KEY: &str = "made-up-api-key";
pub const FAR_AHEAD: u64 = 4_000_000_000;

pub fn start(world: &World, command: &'static str) -> Server {
    let refreshes = AtomicU32::new(0);
    Server::start(world, move |request| {
        let plain = zstd::decode_all(&request.body[..]).unwrap_or(request.body.clone());
        let body: Value = serde_json::from_slice(&plain).unwrap_or_default();
        let json = |value: Value| typed("application/json", value.to_string());
        match request.path.split('?').next().unwrap() {
            path if path.ends_with("/responses") && body.is_object() => for_codex(&body, command),
            // Has Codex go on without a WebSocket.
            path if path.ends_with("/responses") => (426, String::new(), Vec::new()),
            "/v1/messages" => for_claude(&body, command),
            "/backend-api/wham/accounts/check" => json(json!({ "accounts": [{ "id": "account",
                "workspace_backend_origin": "https://chatgpt.com", "account_routing_override": "NO_CONSTRAINT" }] })),
            // A refresh token works once.
            path if path.ends_with("/oauth/token")
                && body["refresh_token"] == REFRESH_TOKEN
                && refreshes.fetch_add(1, Ordering::SeqCst) == 0 =>
            {
                std::thread::sleep(std::time::Duration::from_millis(300));
                json(
                    json!({ "access_token": token(FAR_AHEAD, "made-up-new"), "refresh_token": "made-up-next", "expires_in": 28800 }),
                )
            }
            _ => (404, String::new(), b"{}".into()),
        }
    })
}

fn stream(events: &[Value]) -> Response {
    let event = |it: &Value| format!("event: {}\ndata: {it}\n\n", it["type"].as_str().unwrap());
    typed("text/event-stream", events.iter().map(event).collect::<String>())
}

fn for_codex(body: &Value, command: &str) -> Response {
    let is_output =
        |item: &Value| item["type"].as_str().is_some_and(|kind| kind.ends_with("call_output"));
    let say = |text: &str| json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": text }] });
    let item = if body["text"].to_string().contains("json_schema") {
        say(r#"{"title":"An edit"}"#)
    } else if body["input"].as_array().unwrap().iter().any(is_output) {
        say(LAST_WORDS)
    } else {
        let arguments = json!({ "cmd": command }).to_string();
        json!({ "type": "function_call", "name": "exec_command", "call_id": "call", "arguments": arguments })
    };
    stream(&[
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": "response" } }),
    ])
}

fn for_claude(body: &Value, command: &str) -> Response {
    let runs = body["tools"].to_string().contains(r#""name":"Bash""#)
        && !body["messages"].to_string().contains(r#""tool_result""#);
    let input = json!({ "command": command }).to_string();
    let (block, delta, stop) = match runs {
        true => (
            json!({ "type": "tool_use", "id": "call", "name": "Bash", "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": input }),
            "tool_use",
        ),
        false => (
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": LAST_WORDS }),
            "end_turn",
        ),
    };
    let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
    let message = json!({ "id": format!("m{runs}"), "type": "message", "role": "assistant", "model": body["model"], "content": [], "usage": usage });
    stream(&[
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ])
}

fn token(expires: u64, signature: &str) -> String {
    let account = json!({ "chatgpt_plan_type": "plus", "chatgpt_account_id": "account" });
    let claims = json!({ "exp": expires, "email": "a@example.test", "https://api.openai.com/auth": account });
    format!("e30.{}.{signature}", URL_SAFE_NO_PAD.encode(claims.to_string()))
}

pub fn log_in_with_key(world: &World) {
    let login = json!({ "auth_mode": "apikey", "OPENAI_API_KEY": API_KEY });
    world.write("../.codex/auth.json", &login.to_string());
}

/// For both agents. `expires` is in seconds.
pub fn log_in_with_subscription(world: &World, expires: u64) {
    let tokens = json!({ "id_token": token(expires, "made-up-signature"), "access_token": token(expires, ACCESS_TOKEN),
        "refresh_token": REFRESH_TOKEN, "account_id": "account" });
    let login =
        json!({ "auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z" });
    world.write("../.codex/auth.json", &login.to_string());
    let own = json!({ "accessToken": ACCESS_TOKEN, "refreshToken": REFRESH_TOKEN, "expiresAt": expires * 1000,
        "scopes": ["user:inference", "user:profile"], "subscriptionType": "max" });
    let login = json!({ "claudeAiOauth": own, "mcpOAuth": { "tracker": { "accessToken": "made-up-other" } } });
    world.write("../.claude/.credentials.json", &login.to_string());
}
