//! `up`, `stop` and `destroy`.

use color_eyre::eyre::{Result, bail};

use super::locate::Place;
use super::output::{self, News};
use super::{args, prompt};
use crate::base::text::printable;
use crate::keeper::Client;
use crate::keeper::calls::{Destroy, PlanDestroy, Up};
use crate::keeper::protocol::Event;
use crate::keeper::state::{Stage, StageOutcome};
use crate::project::{Choices, Project};

pub fn up(place: &Place, args: &args::Up) -> Result<()> {
    let choices = Choices { mode: args.mode, backend: args.backend, network: args.network };
    let client = Client::new(place.known_or_added(choices, args.yes)?);
    let mut news = News::default();
    client.begin(Up(choices))?.finish(|event| {
        news.show(&event);
        if let Event::Stage(stage @ Stage { outcome: StageOutcome::Done, .. }) = event {
            let titles =
                [format!("✓ {}", stage.title)].into_iter().chain(std::iter::repeat(String::new()));
            // A reader who has left must not keep the box from starting.
            let _ = output::lines(
                titles.zip(stage.details).map(|(title, text)| format!("{title:<19}{text}")),
            );
        }
    })
}

pub fn stop(place: &Place, all: bool) -> Result<()> {
    if !all {
        let client = place.known()?;
        client.stop()?;
        return output::line(format!("{} is stopped.", client.project().name));
    }
    let (projects, mut errors) = Project::all(place.home)?;
    errors
        .extend(Client::side_by_side(projects, |client| client.stop().err()).into_iter().flatten());
    errors.iter().for_each(|error| eprintln!("safedev: {error:#}"));
    if !errors.is_empty() {
        bail!("some boxes may still be running");
    }
    output::line("All boxes are stopped.")
}

pub fn destroy(place: &Place, yes: bool) -> Result<()> {
    let client = place.known()?;
    let (name, root) = (&client.project().name, printable(client.project().root()));
    let doomed = output::call(&client, PlanDestroy)?;
    output::line("This removes:")?;
    output::lines(doomed.iter().map(|line| format!("  {line}")))?;
    output::line(format!("The files and commits in {root} stay."))?;
    if !yes {
        prompt::confirm("Destroy the box?", "pass --yes")?;
    }
    output::lines(output::call(&client, Destroy)?)?;
    output::line(format!("{name} is destroyed."))
}
