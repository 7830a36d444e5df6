//! Attending to a running box: what arrives from it, and its end.

use std::sync::Arc;

use super::caller::Hold;
use super::link::Arrival;
use super::live::LiveBox;
use super::{Keeper, connections, installs};

/// Serves what arrives from the box, and tidies up if it ends by itself.
pub(super) async fn attend(keeper: Arc<Keeper>, live: Arc<LiveBox>) {
    let serve = |arrival| match arrival {
        Arrival::Connection { to, from_port, stream, permit } => {
            let source = connections::Source::Program { live: live.clone(), from_port };
            connections::accept(&keeper, source, to, stream, permit);
        }
        Arrival::Query { from, packet, permit } => {
            connections::lookups::answer(&keeper, &live, from, &packet, permit)
        }
        Arrival::Shim { origin, stream, permit } => {
            installs::accept(&keeper, &live, origin, stream, permit)
        }
    };
    let stop_if_doomed = async {
        let mut doom = live.doom.subscribe();
        let _ = doom.changed().await;
        let reason = doom.borrow().clone();
        if let Some(reason) = reason {
            stop(&keeper, &live, &format!("the box was stopped, since {reason}")).await;
        }
    };
    tokio::join!(stop_if_doomed, async {
        live.link.listen(serve).await;
        live.doom.send_modify(|_| ());
    });
    stop(&keeper, &live, "the box ended unexpectedly; the next command starts it again").await;
}

async fn stop(keeper: &Arc<Keeper>, live: &Arc<LiveBox>, news: &str) {
    let _hold = Hold::on(keeper);
    let _turn = keeper.lifecycle.lock().await;
    if keeper.is_current(live) {
        keeper.notify(news);
        keeper.report(keeper.stop_now().await);
    }
}
