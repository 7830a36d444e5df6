//! Carrying an open connection, with lent secrets on it, until it ends or a rule ends it.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Connection, MOST_READ_AHEAD, Opened, Source};
use crate::keeper::server::credentials::Loan;
use crate::net::request::{ESTABLISHED, Form};
use crate::net::secrets::{Authority, intercept};
use crate::net::tunnel::{self, Traffic};
use crate::net::{Class, Policy, Verdict};

impl Connection {
    /// The way for secrets onto this connection, if it leads to a host of one that the box is lent.
    async fn loan(&self) -> Option<(Loan, Authority)> {
        let (Source::Program { live, .. }, target) = (&self.source, &self.request.target) else {
            return None;
        };
        let is_lent = !matches!(self.request.form, Form::Plain { .. })
            && self.keeper.report(self.keeper.lends_to(target))?;
        let authority =
            self.keeper.report(is_lent.then(|| Authority::of(&self.keeper.project()))?)?;
        Some((
            Loan::new(self.keeper.clone(), live.clone(), self.origin().await, target.clone()),
            authority,
        ))
    }

    pub(super) async fn carry(mut self, opened: Opened, traffic: &mut Traffic) -> io::Result<()> {
        let Opened { mut server, address, allowance, .. } = opened;
        if self.request.form == Form::Tunnel {
            self.stream.write_all(ESTABLISHED).await?;
        }
        let mut lendings = self.keeper.credentials.changes.subscribe();
        let (loan, opening) = (self.loan().await, std::mem::take(&mut self.request.opening));
        if loan.is_none() {
            server.write_all(&opening).await?;
            traffic.sent += opening.len() as u64;
        }

        let (target, standing) = (self.request.target, self.standing);
        let address = address.map(|address| (address, Class::here(address)));
        let strictness = |policy: &Policy| {
            let judge = |(address, class)| policy.judge_address(&target, standing, address, class);
            let by_address = address.map(judge).map_or(0, |verdict| verdict.strictness());
            policy.judge_name(&target, standing).strictness().max(by_address)
        };
        // One that the user let through by hand goes on until a rule speaks against it.
        let mut policies = self.keeper.policy.subscribe();
        let tolerated = strictness(&policies.borrow_and_update()).min(Verdict::ASKS);
        let carrying = async {
            match (loan, allowance) {
                (None, None) => tunnel::carry(self.stream, server, traffic).await,
                (None, Some(most)) => tunnel::carry_one(self.stream, most, server, traffic).await,
                (Some((loan, authority)), _) => {
                    let ((from, to), (near, far)) =
                        (self.stream.into_split(), tokio::io::duplex(MOST_READ_AHEAD));
                    let program = tokio::io::join(io::Cursor::new(opening).chain(from), to);
                    let serving =
                        intercept::serve(program, near, (target.clone(), &authority), loan);
                    let counting = async {
                        tunnel::carry(far, server, traffic).await;
                        std::future::pending().await
                    };
                    tokio::select! {
                        served = serving => served.unwrap_or_else(|error| tracing::debug!("{target}: {error}")),
                        () = counting => {}
                    }
                }
            }
        };
        let lending_changed =
            async { while lendings.recv().await.is_ok_and(|hosts| !hosts.has_host(&target)) {} };
        tokio::select! {
            () = carrying => {}
            () = lending_changed => {}
            _ = policies.wait_for(|policy| strictness(policy) > tolerated) => {}
        }
        Ok(())
    }
}
