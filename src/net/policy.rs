//! The network rows of the modes table. It only judges: nothing here connects or resolves.
//!
//! A name is judged before it is resolved, and then each of its addresses. A rule for a name opens
//! only public addresses, because whoever owns the name chooses where it leads.

use std::net::SocketAddr;

use color_eyre::eyre::{Result, eyre};

use super::{Class, Host, Rule, Target};
use crate::project::{Config, Mode, Network, State};

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub mode: Mode,
    pub network: Network,
    pub allow: Vec<Rule>,
    pub deny: Vec<Rule>,
}

/// What the keeper knows of a target, beyond the rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Stranger,
    Registry,
    /// The provider of an agent that is running.
    Provider,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// With the reason, for the log.
    Allow(String),
    /// The user decides. The rule is the one that would allow it.
    Ask(Rule),
    Refuse {
        reason: String,
        remedy: Option<Rule>,
    },
}

impl Verdict {
    /// The strictness of [`Self::Ask`].
    pub const ASKS: u8 = 1;

    pub fn strictness(&self) -> u8 {
        match self {
            Self::Allow(_) => 0,
            Self::Ask(_) => Self::ASKS,
            Self::Refuse { .. } => 2,
        }
    }
}

impl Policy {
    pub fn new(state: &State, config: &Config) -> Result<Self> {
        let own = |rules: &[String]| -> Result<Vec<Rule>> {
            let parse =
                |text: &String| text.parse().map_err(|e| eyre!("a rule of the project: {e}"));
            rules.iter().map(parse).collect()
        };
        let (mut allow, mut deny) = (own(&state.allow)?, own(&state.deny)?);
        for text in &config.network.allow {
            let rule =
                text.get_ref().parse().and_then(|rule: Rule| rule.check_allowable().map(|()| rule));
            allow.push(rule.map_err(|error| config.error_at(text, error))?);
        }
        for text in &config.network.deny {
            deny.push(
                text.get_ref().parse().map_err(|error: String| config.error_at(text, error))?,
            );
        }
        Ok(Self { mode: state.mode, network: state.network(), allow, deny })
    }

    /// Whether the target may be resolved at all.
    pub fn judge_name(&self, target: &Target, standing: Standing) -> Verdict {
        let name = match &target.host {
            Host::Name(name) if name != "localhost" => name,
            _ => return Verdict::Allow("an address".into()),
        };
        let matches = |rule: &&Rule| rule.matches_name(name, target.port);
        if let Some(rule) = self.deny.iter().find(matches) {
            return denied_by(rule);
        }
        match self.allow.iter().find(matches) {
            Some(rule) => allowed_by(rule),
            None => self.without_a_rule(Rule::for_target(target), standing),
        }
    }

    /// Whether a query about the name may leave: it may if a connection to some port could.
    pub fn judge_lookup(&self, name: &str) -> Verdict {
        let named = self.allow.iter().filter_map(Rule::port);
        let at = |port| {
            self.judge_name(&Target { host: Host::Name(name.to_owned()), port }, Standing::Stranger)
        };
        named.map(at).find(|verdict| matches!(verdict, Verdict::Allow(_))).unwrap_or_else(|| at(53))
    }

    /// Whether one address of a target, whose name has passed, may be connected to.
    pub fn judge_address(
        &self,
        target: &Target,
        standing: Standing,
        address: SocketAddr,
        class: Class,
    ) -> Verdict {
        if class == Class::Forbidden {
            return Verdict::Refuse {
                reason: "a metadata or link-local address".into(),
                remedy: None,
            };
        }
        let matches = |rule: &&Rule| rule.matches_address(address, class);
        if let Some(rule) = self.deny.iter().find(matches) {
            return denied_by(rule);
        }
        // A wide range is meant for other machines: this one's ports are opened one by one.
        let opens = |rule: &&Rule| class != Class::Loopback || rule.is_localhost();
        if let Some(rule) = self.allow.iter().filter(opens).find(matches) {
            return allowed_by(rule);
        }
        let remedy = Rule::for_address(address, class);
        let place = if class == Class::Loopback { "this machine" } else { "a private address" };
        match (class, self.network) {
            (Class::Public, _) => match &target.host {
                Host::Name(name) if name != "localhost" => self.judge_name(target, standing),
                _ => self.without_a_rule(remedy, standing),
            },
            (_, Network::None) => refused("the network is off", remedy),
            _ if standing == Standing::Registry => Verdict::Allow("registry".into()),
            (_, Network::Restricted) => {
                refused(&format!("{place}, on a restricted network"), remedy)
            }
            _ if self.mode == Mode::Locked => refused(&format!("{place}, in locked mode"), remedy),
            (Class::Private, _) if self.mode == Mode::Trusted => {
                Verdict::Allow("trusted mode".into())
            }
            _ => Verdict::Ask(remedy),
        }
    }

    fn without_a_rule(&self, remedy: Rule, standing: Standing) -> Verdict {
        match (self.network, standing) {
            (Network::None, _) => refused("the network is off", remedy),
            (_, Standing::Registry) => Verdict::Allow("registry".into()),
            (_, Standing::Provider) => Verdict::Allow("the agent's provider".into()),
            (Network::Monitored, _) => Verdict::Allow("public host".into()),
            (Network::Restricted, _) => Verdict::Ask(remedy),
        }
    }
}

fn allowed_by(rule: &Rule) -> Verdict {
    Verdict::Allow(format!("allow {rule}"))
}

fn denied_by(rule: &Rule) -> Verdict {
    Verdict::Refuse { reason: format!("deny {rule}"), remedy: None }
}

fn refused(reason: &str, remedy: Rule) -> Verdict {
    Verdict::Refuse { reason: reason.to_owned(), remedy: Some(remedy) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(mode: Mode, allow: &[&str], deny: &[&str]) -> Policy {
        let parse = |rules: &[&str]| rules.iter().map(|rule| rule.parse().unwrap()).collect();
        Policy { mode, network: mode.network(), allow: parse(allow), deny: parse(deny) }
    }

    /// What becomes of `a.test:443` when it resolves to `address`.
    fn outcome(policy: &Policy, standing: Standing, address: &str) -> &'static str {
        let target = Target::parse("a.test:443", None).unwrap();
        let address = SocketAddr::new(address.parse().unwrap(), 443);
        let verdict = match policy.judge_name(&target, standing) {
            Verdict::Allow(_) => {
                policy.judge_address(&target, standing, address, Class::of(address.ip()))
            }
            Verdict::Ask(_) => return "ask before resolving",
            Verdict::Refuse { .. } => return "refuse before resolving",
        };
        match verdict {
            Verdict::Allow(_) => "allow",
            Verdict::Ask(_) => "ask",
            Verdict::Refuse { .. } => "refuse",
        }
    }

    const PLACES: [&str; 4] = ["198.51.100.7", "10.0.0.7", "127.0.0.1", "169.254.169.254"];

    fn row(policy: &Policy, standing: Standing) -> [&'static str; 4] {
        PLACES.map(|address| outcome(policy, standing, address))
    }

    #[test]
    fn the_modes_table() {
        let of = |mode| row(&policy(mode, &[], &[]), Standing::Stranger);
        assert_eq!(of(Mode::Locked), ["ask before resolving"; 4]);
        assert_eq!(of(Mode::Normal), ["allow", "ask", "ask", "refuse"]);
        assert_eq!(of(Mode::Trusted), ["allow", "allow", "ask", "refuse"]);
    }

    #[test]
    fn an_allowed_name_opens_only_public_addresses() {
        let locked = policy(Mode::Locked, &["a.test"], &[]);
        assert_eq!(row(&locked, Standing::Stranger), ["allow", "refuse", "refuse", "refuse"]);
        let provider = row(&policy(Mode::Locked, &[], &[]), Standing::Provider);
        assert_eq!(provider, ["allow", "refuse", "refuse", "refuse"]);
    }

    #[test]
    fn a_registry_may_be_private_but_is_never_metadata() {
        let locked = policy(Mode::Locked, &[], &[]);
        assert_eq!(row(&locked, Standing::Registry), ["allow", "allow", "allow", "refuse"]);
    }

    #[test]
    fn the_widest_range_opens_neither_this_machine_nor_metadata() {
        let wide = policy(Mode::Normal, &["0.0.0.0/0"], &[]);
        assert_eq!(row(&wide, Standing::Stranger), ["allow", "allow", "ask", "refuse"]);
    }

    #[test]
    fn deny_beats_everything() {
        let by_name = policy(Mode::Trusted, &["a.test"], &["*.test"]);
        assert_eq!(row(&by_name, Standing::Registry), ["refuse before resolving"; 4]);
        let by_range = policy(Mode::Trusted, &["a.test"], &["0.0.0.0/0"]);
        assert_eq!(row(&by_range, Standing::Registry), ["refuse"; 4]);
    }

    #[test]
    fn no_network_leaves_only_the_users_rules() {
        let off = |allow| Policy { network: Network::None, ..policy(Mode::Trusted, allow, &[]) };
        assert_eq!(row(&off(&[]), Standing::Registry), ["refuse before resolving"; 4]);
        assert_eq!(
            row(&off(&["a.test"]), Standing::Registry),
            ["allow", "refuse", "refuse", "refuse"]
        );
    }
}
