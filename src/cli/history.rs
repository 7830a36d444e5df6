//! `snapshot`, `diff`, `rollback` and `inspect`.

use std::path::PathBuf;

use color_eyre::eyre::Result;
use serde::Serialize;

use super::args::{self, WhichAction};
use super::locate::Place;
use super::{output, prompt};
use crate::base::text::{counted, local_time, printable, size};
use crate::keeper::calls::{
    Diff, DiffFiles, Inspect, Linger, ListSnapshots, PlanRollback, RecoverRef, Rollback,
    RollbackTarget, Span, TakeSnapshot,
};
use crate::project::journal::{Action, ChangeCounts};
use crate::snapshot::{Change, EntryPath, Folded, Kept, Snapshot};

const MOST_LISTED: usize = 20;
const MOST_TEXTS: usize = 500;

pub fn snapshot(place: &Place, json: bool) -> Result<()> {
    let client = place.client()?;
    let snapshot = output::call(&client, TakeSnapshot)?;
    if json {
        return output::json(&snapshot);
    }
    let Snapshot { id, files, bytes, left_out, .. } = snapshot;
    output::line(format!("Took snapshot {id}: {}, {}.", counted(files, "file"), size(bytes)))?;
    output::lines(
        left_out
            .iter()
            .take(MOST_LISTED)
            .map(|item| format!("Left out: {} ({})", item.path, item.why)),
    )
}

pub fn snapshots(place: &Place, json: bool) -> Result<()> {
    let snapshots = output::call(&place.known()?, ListSnapshots)?;
    if json {
        return output::json(&snapshots);
    }
    let row = |snapshot: &Snapshot| {
        let Snapshot { id, time, files, bytes, .. } = snapshot;
        [id.to_string(), local_time(*time), files.to_string(), size(*bytes), snapshot.description()]
    };
    output::table(["ID", "TIME", "FILES", "SIZE", "TAKEN"], snapshots.iter().map(row))
}

pub fn diff(place: &Place, args: &args::Diff) -> Result<()> {
    let (client, span) =
        (place.known()?, args.action.map_or(Span::Since(args.snapshot), Span::Action));
    let _same_keeper = client.begin(Linger)?;
    let changes = output::call(&client, Diff(span))?;
    if args.json {
        return output::json(&changes);
    } else if changes.is_empty() {
        return output::line("No files changed.");
    }
    let folded = Folded::of(&changes);
    let (first, rest) = folded.split();
    let paths = first.iter().chain(rest).take(MOST_TEXTS).map(|change| change.path.clone());
    let (mut unasked, mut texts) = (paths.collect::<Vec<_>>(), Vec::new().into_iter());
    let mut show = |change: &&Change| {
        output::line(format!("{}: {}{}", change.path, change.kind, change.path.warning()))?;
        if texts.len() == 0 && !unasked.is_empty() {
            texts = output::call(&client, DiffFiles { span, paths: unasked.clone() })?.into_iter();
            unasked.drain(..texts.len());
        }
        texts.next().map_or(Ok(()), output::diff)
    };
    first.iter().try_for_each(&mut show)?;
    let folders = folded.folders.iter();
    output::lines(
        folders.map(|(folder, summary)| format!("{folder}/: {}", ChangeCounts::from(*summary))),
    )?;
    rest.iter().try_for_each(show)?;
    if folded.others.len() > MOST_TEXTS {
        eprintln!("safedev: only the first {MOST_TEXTS} files are shown with their text");
    }
    Ok(())
}

pub fn rollback(place: &Place, args: args::Rollback) -> Result<()> {
    let client = place.known()?;
    let _same_keeper = client.begin(Linger)?;
    if let Some(id) = args.action
        && output::call(&client, Inspect(Some(id)))?.lost_ref.is_some()
    {
        return output::line(format!("{}.", output::call(&client, RecoverRef(id))?));
    }
    let mut target = match (args.snapshot, args.action) {
        (Some(id), _) => RollbackTarget::Snapshot(id),
        (_, Some(id)) => RollbackTarget::Action(id),
        _ if args.undo => RollbackTarget::Undo,
        _ => RollbackTarget::Latest,
    };
    if !args.files.is_empty() {
        let files = args.files.iter();
        let files =
            files.map(|file| place.in_project(client.project(), file).map(EntryPath::workspace));
        target = target.only(files.collect::<Result<_>>()?);
    }
    let plan = output::call(&client, PlanRollback(target))?;
    output::line(format!("{}: {}", plan.title, plan.counts))?;
    output::lines(plan.outline.iter().map(|line| format!("  {line}")))?;
    print_kept(&plan.kept)?;
    output::lines(plan.ends.iter().take(MOST_LISTED).map(|command| format!("Ends: {command}")))?;
    output::lines(plan.warnings.iter().map(|warning| format!("Warning: {warning}")))?;
    if plan.counts == ChangeCounts::default() && plan.ends.is_empty() {
        return output::line("There is nothing to roll back.");
    } else if !args.yes {
        prompt::confirm("Roll back? The present state is backed up first.", "pass --yes")?;
    }
    let done = output::call(&client, Rollback(plan.target))?;
    if done.kept != plan.kept {
        print_kept(&done.kept)?;
    }
    output::line(format!(
        "Rolled back. The backup is snapshot {}; `safedev rollback --undo` restores it.",
        done.backup
    ))
}

fn print_kept(kept: &[Kept]) -> Result<()> {
    output::lines(
        kept.iter().take(MOST_LISTED).map(|kept| format!("Kept: {} ({})", kept.path, kept.why)),
    )?;
    let more = kept.len().checked_sub(MOST_LISTED).filter(|more| *more > 0);
    output::lines(more.map(|more| format!("Kept: {}", counted(more as u64, "other"))))
}

#[derive(Serialize)]
struct Inspected {
    #[serde(flatten)]
    action: Action,
    project: PathBuf,
    config_path: PathBuf,
    state_path: PathBuf,
    snapshots_path: PathBuf,
}

pub fn inspect(place: &Place, which: WhichAction, json: bool) -> Result<()> {
    let client = place.known()?;
    let (action, project) = (output::call(&client, Inspect(which.0))?, client.project());
    let (config_path, snapshots_path) = (project.home.config_file(), project.snapshots_dir());
    if json {
        let (state_path, project) = (project.state_file(), project.root().to_owned());
        return output::json(&Inspected {
            action,
            project,
            config_path,
            state_path,
            snapshots_path,
        });
    }
    let mut facts = vec![("Action", format!("{} ({})", action.id, action.kind))];
    facts.extend(action.facts(local_time(action.started)));
    facts.extend(action.outline.into_iter().map(|line| ("", line)));
    let more = action.processes.len().checked_sub(MOST_LISTED).filter(|more| *more > 0);
    let more =
        more.map(|more| format!("and {}, which --json lists", counted(more as u64, "other")));
    let processes = action.processes.into_iter().take(MOST_LISTED).chain(more);
    facts.extend(["Processes"].into_iter().chain(std::iter::repeat("")).zip(processes));
    facts.extend([("Store", printable(snapshots_path)), ("Config", printable(config_path))]);
    output::lines(facts.into_iter().map(|(name, value)| format!("{name:<11}{value}")))
}
