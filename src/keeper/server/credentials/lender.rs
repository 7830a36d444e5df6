//! Putting secrets on one connection's requests, and logging each use.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use hyper::http::request::Parts;

use super::{Credential, Source};
use crate::base::lock;
use crate::keeper::server::Keeper;
use crate::keeper::server::live::LiveBox;
use crate::net::Target;
use crate::net::log::Outcome;
use crate::net::secrets::intercept::Lender;
use crate::net::secrets::{bears, substitute};
use crate::project::Config;
use crate::relay::protocol::Origin;

pub struct Loan {
    keeper: Arc<Keeper>,
    live: Arc<LiveBox>,
    origin: Origin,
    target: Target,
    /// Asking a keychain for each request would be slow.
    stored: Mutex<HashMap<String, String>>,
}

impl Loan {
    pub(in crate::keeper::server) fn new(
        keeper: Arc<Keeper>,
        live: Arc<LiveBox>,
        origin: Origin,
        target: Target,
    ) -> Self {
        Self { keeper, live, origin, target, stored: Mutex::default() }
    }

    async fn value_of(&self, credential: &Credential) -> Result<String, String> {
        self.keeper.ensure_granted(&self.live, &self.origin, credential).await?;
        if let Some(known) = lock(&self.stored).get(&credential.name) {
            return Ok(known.clone());
        }
        let value = self.keeper.value_of(credential).await.map_err(|error| format!("{error:#}"))?;
        if let Source::Stored(_) = credential.source {
            lock(&self.stored).insert(credential.name.clone(), value.clone());
        }
        Ok(value)
    }
}

impl Lender for Loan {
    async fn lend(&self, request: &mut Parts) -> Result<Vec<String>, String> {
        let (keeper, mut forms) = (&self.keeper, Vec::new());
        for credential in keeper.lent_credentials().map_err(|error| format!("{error:#}"))? {
            let placeholder = keeper.placeholder(&credential.name).map_err(|it| it.to_string())?;
            if !bears(&request.headers, &placeholder) {
                continue;
            } else if !credential.scope.has(&self.target, request.uri.path()) {
                let reason = format!("{} is not lent for this host or path", credential.title());
                keeper.log_use(&self.target, Outcome::Refused, reason);
                continue;
            }
            let value = self.value_of(&credential).await;
            let value =
                value.map_err(|why| format!("{} is not lent: {why}", credential.title()))?;
            forms.extend(substitute(&mut request.headers, &placeholder, &value)?);
            keeper.log_use(&self.target, Outcome::Allowed, format!("used {}", credential.title()));
        }
        Ok(forms)
    }

    fn protected_branches(&self) -> Vec<String> {
        // A config that cannot be read may have protected any.
        Config::load(&self.keeper.project().home)
            .map_or(vec!["*".into()], |it| it.agents.protected_branches)
    }

    fn refused(&self, reason: &str) {
        self.keeper.log_use(&self.target, Outcome::Refused, reason.to_owned());
        self.keeper.tell_starter(&self.live, &self.origin, reason);
    }
}
