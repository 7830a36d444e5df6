//! Giving a starting box the toolchains of its project. None that is missing stops the box.

use std::sync::Arc;
use std::time::Duration;

use color_eyre::eyre::Result;

use super::script::Script;
use crate::keeper::server::blocking;
use crate::keeper::server::live::LiveBox;
use crate::keeper::server::stages::Stages;
use crate::project::Project;
use crate::toolchain::Lent;
use crate::toolchain::conda::{Effort, Installer};
use crate::toolchain::offer::{Offer, STAY_OFFLINE};
use crate::toolchain::profile::{Need, Profile};
use crate::toolchain::store::{Store, Usage};
use crate::toolchain::supply::Supplied;

const TIME_TO_ANSWER: Duration = Duration::from_secs(30);

/// Does the work of the stage "Project profile". What an image holds is not known yet, so where
/// nothing is lent the needs are only listed.
pub fn before_start(
    project: &Project,
    profile: &Profile,
    lent: Option<&mut Lent>,
    stages: &Stages,
) -> Result<Supplied> {
    let needs = profile.needs.iter();
    let (supplied, mut lines) = match lent {
        Some(lent) => {
            let offers = needs.map(|need| Offer::of_host(need, lent, &project.home)).collect();
            let supplied = supply(project, profile, offers, stages)?;
            let lines = supplied.shown();
            (supplied, lines)
        }
        None => (Supplied::default(), needs.map(Need::heading).collect()),
    };
    lines.extend(profile.devcontainer.summary());
    lines.extend(profile.remarks.clone());
    stages.done(if lines.is_empty() { vec!["no known manifest".into()] } else { lines });
    Ok(supplied)
}

/// For a box that starts from an image.
pub async fn after_start(project: &Project, live: &Arc<LiveBox>, stages: &Stages) -> Result<()> {
    if live.furnishing.lent.is_some() || live.furnishing.profile.is_empty() {
        return Ok(());
    }
    stages.begin("Toolchains");
    let mut offers = Vec::new();
    for need in &live.furnishing.profile.needs {
        offers.push(offer_of_image(live, need).await?);
    }
    let (project, stocked, shown) = (project.clone(), live.clone(), stages.clone());
    let lines = blocking(move || {
        let supplied = supply(&project, &stocked.furnishing.profile, offers, &shown)?;
        let lines = supplied.shown();
        stocked.furnishing.add(supplied).map(|()| lines)
    });
    let lines = lines.await?;
    live.refresh_shims().await?;
    stages.done(lines);
    Ok(())
}

async fn offer_of_image(live: &LiveBox, need: &Need) -> Result<Offer> {
    let mut script = format!("exec 2>/dev/null; command -v {} >&2", need.toolchain.program);
    if need.is_pinned() {
        script += &format!(" && {{ {} || :; }}", need.toolchain.version_command().join(" "));
    }
    let mut spawn = live.furnishing.spawn_in_image(&script);
    spawn.env.extend(STAY_OFFLINE.map(super::environment::owned));
    let script = Script::watch(live.link.spawn(live.link.next_id(), spawn).await?);
    let output = script.output.clone();
    Ok(match tokio::time::timeout(TIME_TO_ANSWER, script.end()).await {
        Ok(Some(0)) => Offer::judge(need, "the image", &output.lines().join("\n")),
        _ => Offer::Nothing,
    })
}

fn supply(
    project: &Project,
    profile: &Profile,
    offers: Vec<Offer>,
    stages: &Stages,
) -> Result<Supplied> {
    let progress = |text: &str| stages.progress(text);
    let installer = Installer::new(Store::of(&project.home), Effort::Start, &progress);
    let supplied = Supplied::gather(profile, offers, &|request| installer.obtain(request));
    let keys = supplied.tools.iter().map(|tool| tool.request.key()).collect();
    Usage::change(project, |usage| usage.at_start = keys)?;
    Ok(supplied)
}
