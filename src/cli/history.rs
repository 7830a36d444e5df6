//! `snapshot`, `diff`, `rollback` and `inspect`.

use std::io::IsTerminal;
use std::path::{Component, Path, PathBuf};

use color_eyre::eyre::{Result, bail};
use crossterm::style::Stylize;
use serde::Serialize;

use super::args::{self, WhichAction};
use super::locate::Place;
use super::{output, prompt};
use crate::base::text::{counted, local_time, printable, size};
use crate::keeper::Client;
use crate::keeper::calls::{
    Diff, DiffFile, Inspect, Linger, ListSnapshots, PlanRollback, Rollback, RollbackTarget, Span,
    TakeSnapshot,
};
use crate::project::Project;
use crate::project::journal::{Action, ChangeCounts};
use crate::snapshot::{EntryPath, Folded, Kept, Snapshot};

const MOST_LISTED: usize = 20;
const MOST_TEXTS: usize = 500;

pub fn snapshot(place: &Place, json: bool) -> Result<()> {
    let client = Client::new(place.known_or_added(Default::default(), false)?);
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
    let in_colour = std::io::stdout().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|on| on.is_empty());
    let paint = |line: String| match line.chars().next().filter(|_| in_colour) {
        Some('+') => line.green().to_string(),
        Some('-') => line.red().to_string(),
        Some('@') => line.cyan().to_string(),
        _ => line,
    };
    let Folded { folders, others } = Folded::of(&changes);
    output::lines(
        folders
            .into_iter()
            .map(|(folder, summary)| format!("{folder}/: {}", ChangeCounts::from(summary))),
    )?;
    let (with_text, rest) = others.split_at(others.len().min(MOST_TEXTS));
    for change in with_text {
        output::line(format!("{}: {}", change.path, change.kind))?;
        let text = output::call(&client, DiffFile { span, path: change.path.clone() })?;
        output::lines(text.into_iter().map(|line| format!("    {}", paint(line))))?;
    }
    if !rest.is_empty() {
        eprintln!("safedev: only the first {MOST_TEXTS} files are shown with their text");
    }
    output::lines(rest.iter().map(|change| format!("{}: {}", change.path, change.kind)))
}

pub fn rollback(place: &Place, args: args::Rollback) -> Result<()> {
    let client = place.known()?;
    let mut target = match (args.snapshot, args.action) {
        (Some(id), _) => RollbackTarget::Snapshot(id),
        (_, Some(id)) => RollbackTarget::Action(id),
        _ if args.undo => RollbackTarget::Undo,
        _ => RollbackTarget::Latest,
    };
    if !args.files.is_empty() {
        let RollbackTarget::Snapshot(id) = output::call(&client, PlanRollback(target))?.target
        else {
            bail!("single files are restored from a snapshot");
        };
        let from = client.project().root().join(place.subfolder(client.project()));
        let files = args.files.iter().map(|file| entry_path(client.project(), &from.join(file)));
        target = RollbackTarget::Files(id, files.collect::<Result<_>>()?);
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

/// Goes by the words alone, since the file may be gone.
fn entry_path(project: &Project, typed: &Path) -> Result<EntryPath> {
    let mut path = PathBuf::new();
    for part in typed.components() {
        match part {
            Component::ParentDir => drop(path.pop()),
            part => path.push(part),
        }
    }
    match path.strip_prefix(project.root()) {
        Ok(relative) => Ok(EntryPath::workspace(relative)),
        Err(_) => bail!("{} is outside the project", printable(&path)),
    }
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
    facts.extend(["Processes"].into_iter().chain(std::iter::repeat("")).zip(action.processes));
    facts.extend([("Store", printable(snapshots_path)), ("Config", printable(config_path))]);
    output::lines(facts.into_iter().map(|(name, value)| format!("{name:<11}{value}")))
}
