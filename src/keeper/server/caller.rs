//! One client's connection, from its greeting to the outcome of its call.

use std::collections::HashSet;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use color_eyre::eyre::Result;
use tokio::sync::{Notify, watch};

use super::Keeper;
use super::channel::Channel;
use crate::base::lock;
use crate::base::text::printable_lines;
use crate::keeper::calls::{Call, GetState, Linger, Request, Watch, with_calls};
use crate::keeper::protocol::{Event, FRAME_LIMIT, Input, Refusal, Reply, VERSION};
use crate::keeper::state::BoxState;

/// Between two states for one watcher.
const STATE_INTERVAL: Duration = Duration::from_millis(20);
/// For a watcher that has stopped reading, when the keeper leaves.
const TIME_TO_HEAR_THE_END: Duration = Duration::from_secs(1);
const MOST_NOTICES: usize = 200;

pub(super) trait Serve: Call {
    /// It runs to its end even if the caller leaves, so no work is cut off halfway.
    async fn serve(self, keeper: &Arc<Keeper>, caller: &Caller) -> Result<Self::Output>;
}

#[derive(Clone)]
pub struct Caller(Arc<Channel>, Arc<Mutex<HashSet<String>>>);

impl Caller {
    /// For what a caller can do without.
    pub fn tell(&self, event: Event) {
        self.0.post(&Reply::<()>::Event(event));
    }

    /// For news that a box can cause again and again.
    pub fn tell_once(&self, news: &str) {
        let mut told = lock(&self.1);
        if told.len() < MOST_NOTICES && told.insert(news.to_owned()) {
            self.tell(Event::Notice(news.to_owned()));
        }
    }

    pub async fn send(&self, event: Event, fds: Vec<OwnedFd>) -> io::Result<()> {
        self.0.send(&Reply::<()>::Event(event), fds).await
    }

    /// `None` when the caller has gone.
    pub async fn input(&self) -> Option<Input> {
        self.0.receive().await.ok().flatten().map(|(input, _)| input)
    }

    pub async fn until_gone(&self) {
        while self.input().await.is_some() {}
    }

    pub fn is_gone(&self) -> bool {
        self.0.is_closed()
    }
}

/// The calls that keep a keeper from leaving.
#[derive(Default)]
pub struct Demand {
    calls: watch::Sender<usize>,
    wanted: watch::Sender<bool>,
    stirred: Notify,
    /// Each watcher has a receiver, until its outcome is written.
    leaving: watch::Sender<bool>,
}

pub struct Hold(Arc<Keeper>);

impl Hold {
    pub(super) fn on(keeper: &Arc<Keeper>) -> Self {
        keeper.demand.calls.send_modify(|calls| *calls += 1);
        Self(keeper.clone())
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.demand.calls.send_modify(|calls| *calls -= 1);
        self.0.demand.stirred.notify_one();
    }
}

impl Demand {
    pub async fn first_call(&self) {
        let _ = self.wanted.subscribe().wait_for(|wanted| *wanted).await;
    }

    pub async fn no_calls(&self) {
        let _ = self.calls.subscribe().wait_for(|calls| *calls == 0).await;
    }

    /// Returns when a hold has ended.
    pub async fn stirred(&self) {
        self.stirred.notified().await;
    }

    /// A watcher that was only hung up on would miss the last state, and take the end for a crash.
    pub async fn dismiss_watchers(&self) {
        self.leaving.send_replace(true);
        let _ = tokio::time::timeout(TIME_TO_HEAR_THE_END, self.leaving.closed()).await;
    }
}

pub(super) fn accept(keeper: &Arc<Keeper>, socket: tokio::net::UnixStream) {
    // The socket's folder is private too; this also holds if its permissions are loosened.
    let own_user = rustix::process::geteuid().as_raw();
    if socket.peer_cred().is_ok_and(|peer| peer.uid() == own_user) {
        tokio::spawn(attend(Hold::on(keeper), socket));
    }
}

async fn attend(hold: Hold, socket: tokio::net::UnixStream) -> io::Result<()> {
    let channel = Channel::new(socket.into_std()?, FRAME_LIMIT)?;
    channel.send(&VERSION, Vec::new()).await?;
    if channel.receive::<String>().await?.is_none_or(|(version, _)| version != VERSION) {
        return Ok(());
    }
    let Some((request, _)) = channel.receive().await? else { return Ok(()) };
    let (keeper, caller) = (hold.0.clone(), Caller(Arc::new(channel), Arc::default()));
    let is_watcher = matches!(request, Request::Watch(_));
    let _until_dismissed = is_watcher.then(|| keeper.demand.leaving.subscribe());
    let _hold = (!is_watcher).then_some(hold);

    macro_rules! dispatch {
        ($($call:ident, $starts:literal => $output:ty;)+) => {
            match request {
                $(Request::$call(call) => {
                    keeper.demand.wanted.send_modify(|wanted| *wanted |= $starts);
                    let outcome = Box::pin(call.serve(&keeper, &caller)).await.map_err(refusal);
                    caller.0.send(&Reply::Done(outcome), Vec::new()).await
                })+
            }
        };
    }
    with_calls!(dispatch)
}

fn refusal(error: color_eyre::Report) -> Refusal {
    let status = error.downcast_ref::<Refusal>().map_or(1, |refusal| refusal.status);
    Refusal { message: printable_lines(&format!("{error:#}")), status }
}

impl Serve for GetState {
    async fn serve(self, keeper: &Arc<Keeper>, _: &Caller) -> Result<BoxState> {
        Ok(keeper.state.borrow().clone())
    }
}

impl Serve for Linger {
    async fn serve(self, _: &Arc<Keeper>, caller: &Caller) -> Result<()> {
        caller.until_gone().await;
        Ok(())
    }
}

impl Serve for Watch {
    async fn serve(self, keeper: &Arc<Keeper>, caller: &Caller) -> Result<()> {
        let (mut states, mut leaving) =
            (keeper.state.subscribe(), keeper.demand.leaving.subscribe());
        loop {
            let is_last = *leaving.borrow_and_update();
            let state = Box::new(states.borrow_and_update().clone());
            caller.send(Event::State(state), Vec::new()).await?;
            if is_last {
                return Ok(());
            }
            let news = async {
                tokio::time::sleep(STATE_INTERVAL).await;
                states.changed().await
            };
            tokio::select! {
                changed = news => changed?,
                changed = leaving.changed() => changed?,
                () = caller.until_gone() => return Ok(()),
            }
        }
    }
}
