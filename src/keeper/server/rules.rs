//! Keeping the network policy current, as the project and config.toml change.

use std::sync::Arc;

use color_eyre::eyre::{Result, bail, eyre};

use super::Keeper;
use super::caller::{Caller, Serve};
use super::live::LiveBox;
use crate::base::lock;
use crate::keeper::calls::{ChangeRule, RuleChange};
use crate::net::{Policy, Rule};
use crate::project::Config;
use crate::relay::protocol::Task;

impl Keeper {
    pub(super) fn reload_policy(&self) -> Result<Config> {
        let project = self.project();
        let config = Config::load(&project.home)?;
        let policy = Policy::new(&project.state, &config)?;
        self.policy.send_if_modified(|current| std::mem::replace(current, policy) != *current);
        Ok(config)
    }

    /// Also opens, in the box, each of the host's ports that a rule or a registry setting names.
    pub(super) async fn apply_rules(&self, live: &LiveBox) -> Result<()> {
        self.reload_policy()?;
        let rules = [self.policy.borrow().allow.clone(), live.named_registries()].concat();
        for port in rules.iter().filter_map(Rule::host_port) {
            if lock(&live.connections.host_ports).insert(port)
                && live.link.request(Task::Listen { port }).await.is_err()
            {
                lock(&live.connections.host_ports).remove(&port);
                self.notify(format!(
                    "port {port} is in use in the box, so the host's is not there yet"
                ));
            }
        }
        Ok(())
    }

    pub(super) fn change_rule(&self, rule: &Rule, change: RuleChange) -> Result<()> {
        let text = rule.to_string();
        let state = self.project().state;
        match change {
            RuleChange::Allow => rule.check_allowable().map_err(|reason| eyre!(reason))?,
            RuleChange::Forget if !state.allow.contains(&text) && !state.deny.contains(&text) => {
                bail!(
                    "this project has no rule for {text}; those for all projects are in config.toml"
                )
            }
            _ => {}
        }
        self.change_project(|state| {
            state.allow.retain(|other| *other != text);
            state.deny.retain(|other| *other != text);
            match change {
                RuleChange::Allow => state.allow.push(text),
                RuleChange::Deny => state.deny.push(text),
                RuleChange::Forget => {}
            }
        })?;
        self.reload_policy().map(drop)
    }
}

impl Serve for ChangeRule {
    async fn serve(self, keeper: &Arc<Keeper>, _: &Caller) -> Result<()> {
        keeper.change_rule(&self.rule, self.change)?;
        match keeper.live() {
            Some(live) => keeper.apply_rules(&live).await,
            None => Ok(()),
        }
    }
}
