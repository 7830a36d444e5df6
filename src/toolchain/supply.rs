//! Meeting a project's needs: with what the box has where that fits, and otherwise from the store.

use std::iter::successors;

use color_eyre::eyre::Result;

use super::conda::CHANNEL;
use super::offer::Offer;
use super::pin::Pin;
use super::profile::{Need, Profile};
use super::store::{Failure, Request, Tool};
use crate::relay::protocol::Environment;

const RETRY: &str = "run `safedev build`, then restart the box";

#[derive(Default)]
pub struct Supplied {
    pub tools: Vec<Tool>,
    pub env: Environment,
    /// For each toolchain, where it comes from, or what is wrong and how to mend it.
    pub lines: Vec<Result<String, String>>,
}

type Obtain<'a> = &'a dyn Fn(&Request) -> Result<Tool>;

impl Supplied {
    /// There is an offer for each of the profile's needs, in order.
    pub fn gather(profile: &Profile, offers: Vec<Offer>, obtain: Obtain) -> Self {
        let mut supplied = Self::default();
        for (need, offer) in profile.needs.iter().zip(offers) {
            if !(need.is_implied && matches!(offer, Offer::Fits(_))) {
                let outcome = supplied.meet(need, offer, obtain);
                supplied.note(&need.heading(), outcome);
            }
        }
        for wish in &profile.extras {
            let outcome = obtain(&wish.request()).map(|tool| supplied.keep(tool));
            let outcome = outcome.map_err(|error| format!("missing, since {error:#}; {RETRY}"));
            supplied.note(&format!("{} (config.toml)", wish.name), outcome);
        }
        supplied
    }

    fn note(&mut self, heading: &str, outcome: Result<String, String>) {
        self.lines.push(match outcome {
            Ok(origin) => Ok(format!("{heading}: {origin}")),
            Err(fault) => Err(format!("{heading}: {fault}")),
        });
    }

    fn meet(&mut self, need: &Need, offer: Offer, obtain: Obtain) -> Result<String, String> {
        if let Offer::Fits(origin) = offer {
            return Ok(origin);
        }
        let request = need.request();
        let error = match obtain(&request) {
            Ok(tool) => return Ok(self.keep_for(need, tool)),
            Err(error) => error,
        };
        let failure = error.downcast_ref::<Failure>();
        let is_unavailable = failure.is_some_and(|failure| failure.is_unavailable);
        let mut stand_in = None;
        if let Some(pin) = request.pin.as_ref().filter(|_| is_unavailable) {
            // The nearest version is the likeliest to work, and any is better than none.
            let series = successors(pin.series(), Pin::series).map(Some);
            let any = matches!(offer, Offer::Nothing).then_some(None);
            let tool =
                series.chain(any).find_map(|pin| obtain(&Request { pin, ..request.clone() }).ok());
            stand_in = tool.map(|tool| self.keep_for(need, tool));
        }
        let outcome = match (stand_in, offer) {
            (Some(origin), _) | (_, Offer::OtherVersion(origin)) => format!("{origin} stands in"),
            _ => "missing".to_owned(),
        };
        let fix = match (is_unavailable, &need.pin) {
            (true, Some((_, file))) => format!("change {file}, or install it on this machine"),
            (true, None) => "install it on this machine".to_owned(),
            (false, _) => RETRY.to_owned(),
        };
        Err(format!("{outcome}, since {error:#}; {fix}"))
    }

    fn keep_for(&mut self, need: &Need, mut tool: Tool) -> String {
        let prefix = tool.prefix().to_string_lossy().into_owned();
        let env = need.toolchain.env.iter();
        self.env
            .extend(env.map(|(name, value)| (name.clone(), value.replace("{prefix}", &prefix))));
        tool.installed.programs.extend(need.toolchain.programs.clone());
        self.keep(tool)
    }

    fn keep(&mut self, tool: Tool) -> String {
        let origin = format!("{} from {CHANNEL}", tool.installed.version);
        self.tools.push(tool);
        origin
    }

    pub fn shown(&self) -> Vec<String> {
        self.lines.iter().map(|(Ok(line) | Err(line))| line.clone()).collect()
    }
}
