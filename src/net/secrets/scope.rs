//! Where a secret may go, and putting it in its placeholder's place.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::HeaderMap;
use hyper::header::HeaderValue;

use crate::net::{Host, Rule, Target};

/// Others, such as `User-Agent`, end up where the box could read them back.
const LOGIN_HEADERS: &[&str] =
    &["authorization", "x-api-key", "api-key", "private-token", "x-goog-api-key"];

/// Hosts, each with a path that holds everything below it.
#[derive(Clone, Debug, Default)]
pub struct Scope(Vec<(Rule, String)>);

impl Scope {
    /// Reads `host[:port][/path]`, or a URL. The port is 443 unless it is given.
    pub fn parse(places: &[String]) -> Result<Self, String> {
        let place = |text: &String| {
            if text.trim().to_lowercase().starts_with("http://") {
                return Err(format!("{text}: a secret is only ever sent over https"));
            }
            let text = text.trim().split_once("://").map_or(text.trim(), |(_, rest)| rest);
            let (host, path) = text.split_at(text.find('/').unwrap_or(text.len()));
            let rule: Rule = host.parse()?;
            let rule = if rule.port().is_some() { rule } else { format!("{rule}:443").parse()? };
            Ok((rule, path.trim_end_matches('/').to_owned()))
        };
        places.iter().map(place).collect::<Result<_, _>>().map(Self)
    }

    pub fn has_host(&self, target: &Target) -> bool {
        self.paths_at(target).next().is_some()
    }

    pub fn has(&self, target: &Target, path: &str) -> bool {
        // A server may read these as a way out of the path.
        let lower = path.to_lowercase();
        let is_plain = !["..", "//", "\\", ";", "%2e", "%2f", "%5c", "%25"]
            .iter()
            .any(|it| lower.contains(it));
        self.paths_at(target).any(|own| {
            let rest = path.strip_prefix(own);
            own.is_empty()
                || is_plain && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        })
    }

    /// Each that is one name, as a URL has it.
    pub fn exact_hosts(&self) -> impl Iterator<Item = String> {
        let names =
            self.0.iter().map(|(rule, _)| rule.to_string()).filter(|name| !name.starts_with('*'));
        names.map(|name| name.strip_suffix(":443").unwrap_or(&name).to_owned())
    }

    fn paths_at(&self, target: &Target) -> impl Iterator<Item = &str> {
        let is_it = move |rule: &Rule| match &target.host {
            Host::Name(name) => rule.matches_name(name, target.port),
            Host::Address(_) => *rule == Rule::for_target(target),
        };
        self.0.iter().filter(move |(rule, _)| is_it(rule)).map(|(_, path)| path.as_str())
    }
}

/// The text of a login header, with Basic's encoding taken off, and whether it had that.
fn opened(value: &HeaderValue) -> Option<(String, bool)> {
    let text = value.to_str().ok()?;
    match text.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic")) {
        Some((_, encoded)) => {
            Some((String::from_utf8(STANDARD.decode(encoded.trim()).ok()?).ok()?, true))
        }
        None => Some((text.to_owned(), false)),
    }
}

pub fn bears(headers: &HeaderMap, placeholder: &str) -> bool {
    let values = LOGIN_HEADERS.iter().flat_map(|name| headers.get_all(*name));
    values.filter_map(opened).any(|(text, _)| text.contains(placeholder))
}

/// Gives each form in which the secret now goes out.
pub fn substitute(
    headers: &mut HeaderMap,
    placeholder: &str,
    secret: &str,
) -> Result<Vec<String>, String> {
    let mut forms = vec![secret.to_owned()];
    for (_, value) in headers.iter_mut().filter(|(name, _)| LOGIN_HEADERS.contains(&name.as_str()))
    {
        let Some((text, is_basic)) = opened(value).filter(|(text, _)| text.contains(placeholder))
        else {
            continue;
        };
        let mut text = text.replace(placeholder, secret);
        if is_basic {
            forms.push(STANDARD.encode(text));
            text = format!("Basic {}", forms[forms.len() - 1]);
        }
        *value = text.parse().map_err(|_| "the secret has a character that no header can hold")?;
    }
    Ok(forms)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_holds_only_what_is_really_below_it() {
        let scope =
            Scope::parse(&["API.test/v1/messages".into(), "https://*.all.test/".into()]).unwrap();
        let has = |host, path| scope.has(&Target::parse(host, Some(443)).unwrap(), path);
        assert!(
            has("api.test", "/v1/messages")
                && has("api.test", "/v1/messages/count")
                && has("a.all.test", "/a%2fb")
        );
        for path in [
            "/v1/keys",
            "/v1/messagesx",
            "/v1/messages/../keys",
            "/v1/messages/%2E%2E/keys",
            "/v1/messages/;/x",
        ] {
            assert!(!has("api.test", path), "{path}");
        }
        assert!(!has("api.test:8443", "/v1/messages") && !has("xapi.test", "/v1/messages"));
    }

    #[test]
    fn only_the_placeholder_in_a_login_header_is_replaced() {
        let mut headers = HeaderMap::new();
        for (name, value) in
            [("authorization", "basic YTpwbGFjZQ=="), ("x-api-key", "own"), ("user-agent", "place")]
        {
            headers.insert(name, value.parse().unwrap());
        }
        assert!(bears(&headers, "place"));
        assert_eq!(substitute(&mut headers, "place", "real").unwrap(), ["real", "YTpyZWFs"]);
        assert_eq!(headers.values().collect::<Vec<_>>(), ["Basic YTpyZWFs", "own", "place"]);
        assert!(!bears(&headers, "place"));
    }
}
