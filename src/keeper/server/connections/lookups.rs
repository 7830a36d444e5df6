//! Answering the box's DNS queries.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;

use super::question::remedy;
use crate::base::lock;
use crate::keeper::server::Keeper;
use crate::keeper::server::live::LiveBox;
use crate::net::dns::{Query, Status};
use crate::net::log::Outcome;
use crate::net::{Host, Rule, Target, Verdict};
use crate::relay::protocol::Task;

pub fn answer(
    keeper: &Arc<Keeper>,
    live: &Arc<LiveBox>,
    to: SocketAddr,
    packet: &[u8],
    permit: OwnedSemaphorePermit,
) {
    let Some(query) = Query::parse(packet) else { return };
    let (keeper, live) = (keeper.clone(), live.clone());
    tokio::spawn(async move {
        let _permit = permit;
        let packet = match query.name.as_deref().filter(|_| query.needs_a_real_resolver()) {
            Some(name) => forward(&keeper, &query, name).await,
            None => query.answer_from(&mut lock(&live.connections.stand_ins)),
        };
        live.link.request(Task::AnswerQuery { to, packet }).await
    });
}

/// Such a query leaves the machine, so it is judged and logged like a connection to port 53.
async fn forward(keeper: &Keeper, query: &Query, name: &str) -> Vec<u8> {
    let target = Target { host: Host::Name(name.to_owned()), port: 53 };
    let verdict = keeper.policy.borrow().judge_lookup(name);
    let (outcome, reason, answer) = match verdict {
        Verdict::Allow(reason) => match query.forward(name).await {
            Ok(answer) => (Outcome::Allowed, format!("a look-up; {reason}"), answer),
            Err(error) => (Outcome::Failed, error.to_string(), query.empty_answer(Status::Failed)),
        },
        Verdict::Refuse { reason, remedy: None } => {
            (Outcome::Refused, reason, query.empty_answer(Status::Refused))
        }
        _ => {
            let reason = format!("a look-up; {}", remedy(&Rule::for_target(&target)));
            (Outcome::Refused, reason, query.empty_answer(Status::Refused))
        }
    };
    keeper.log_use(&target, outcome, reason);
    answer
}
