//! Keeping the network policy current, as the project and config.toml change.

use std::sync::Arc;

use color_eyre::eyre::{Result, bail, eyre};

use super::Keeper;
use super::caller::{Caller, Serve};
use super::live::LiveBox;
use crate::base::dir::Dir;
use crate::base::lock;
use crate::keeper::calls::{ChangeRule, RuleChange};
use crate::keeper::state::{Offer, Status};
use crate::net::{Host, Policy, Rule, Target, services};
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

    /// Tells the dashboards which of the host's services the project names and cannot reach.
    pub(super) async fn offer_services(&self) -> Result<()> {
        let root = self.project().root().to_owned();
        let named = super::blocking(move || Ok(services::named_in(&Dir::open(&root)?))).await?;
        let policy = self.policy.borrow().clone();
        let offers = named.into_iter().map(|(port, named_by)| Offer {
            rule: Rule::for_target(&Target { host: Host::localhost(), port }),
            named_by,
        });
        let is_open = |offer: &Offer| {
            !policy.allow.iter().chain(&policy.deny).any(|rule| *rule == offer.rule)
        };
        let offers: Vec<_> = offers.filter(is_open).collect();
        self.state.send_if_modified(|state| {
            let is_news = state.offers != offers && state.status == Status::Running;
            if is_news {
                state.offers = offers;
                state.network_revision += 1;
            }
            is_news
        });
        Ok(())
    }

    pub(super) fn change_rule(
        &self,
        ChangeRule { rule, change, for_all }: ChangeRule,
    ) -> Result<()> {
        if change == RuleChange::Allow {
            rule.check_allowable().map_err(|reason| eyre!(reason))?;
        }
        let mut was_there = false;
        let apply = |allow: &mut Vec<String>, deny: &mut Vec<String>| {
            for (rules, kind) in [(allow, RuleChange::Allow), (deny, RuleChange::Deny)] {
                let same = |other: &mut String| other.parse().as_ref() == Ok(&rule);
                was_there |= rules.extract_if(.., same).count() > 0;
                rules.extend((change == kind).then(|| rule.to_string()));
            }
        };
        match for_all {
            true => Config::edit_rules(&self.project().home, apply)?,
            false => self.change_project(|state| { apply }(&mut state.allow, &mut state.deny))?,
        }
        match (change, was_there, for_all) {
            (RuleChange::Forget, false, true) => bail!("config.toml has no rule for {rule}"),
            (RuleChange::Forget, false, false) => {
                bail!(
                    "this project has no rule for {rule}; for one in config.toml, add --all-projects"
                )
            }
            _ => self.reload_policy().map(drop),
        }
    }
}

impl Serve for ChangeRule {
    async fn serve(self, keeper: &Arc<Keeper>, _: &Caller) -> Result<()> {
        keeper.change_rule(self)?;
        match keeper.live() {
            Some(live) => keeper.apply_rules(&live).await.and(keeper.offer_services().await),
            None => Ok(()),
        }
    }
}
