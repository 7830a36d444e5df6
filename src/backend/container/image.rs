//! The image that boxes start from: a base, the tools that every box needs, and perhaps a relay.
//!
//! A tag is the hash of all that went into it, so an image is built once for all projects.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;

use color_eyre::eyre::{OptionExt, Result, WrapErr, bail};

use super::engine::Engine;
use super::{mounts, options};
use crate::backend::{Mount, etc};
use crate::base::dir::Dir;
use crate::base::process::variable;
use crate::base::text::printable;
use crate::project::Config;
use crate::relay::program;
use crate::relay::protocol::{DEV_ID, GUEST_PROGRAM, STREAM_ROLE};

const DEFAULT_BASE: &str = "node:24-bookworm";
const REPOSITORY: &str = "safedev-box";

const TOOLS_RECIPE: &str = include_str!("../../../assets/container/tools.Dockerfile");
const TOOLS_SCRIPT: &str = include_str!("../../../assets/container/tools.sh");
const RELAY_RECIPE: &str = include_str!("../../../assets/container/relay.Dockerfile");

/// Finds the stage that held the compiler.
const SCAFFOLDING: &str = "label=safedev.scaffolding";

/// How much of a failed build's output is shown.
const LAST_LINES: usize = 12;

pub struct Image {
    pub name: String,
    id: String,
    /// This program, to be mounted as the relay. `None` where the image holds one.
    lent_relay: Option<PathBuf>,
}

impl Image {
    /// The end of a `run` that starts the relay.
    pub fn relay_arguments(&self, role: &str) -> Result<Vec<String>> {
        let mut words = vec![format!("--entrypoint={GUEST_PROGRAM}")];
        if let Some(own) = &self.lent_relay {
            words.push(format!(
                "--mount={}",
                mounts::option(&Mount::read_only(own, GUEST_PROGRAM))?
            ));
        }
        words.extend([self.name.clone(), role.into()]);
        Ok(words)
    }
}

/// One `build`: a Dockerfile that runs one script on top of another image.
struct Layer {
    from: String,
    recipe: &'static str,
    script: String,
    tag: String,
    purpose: String,
}

impl Layer {
    fn new(
        from: &str,
        version: &str,
        recipe: &'static str,
        script: String,
        purpose: String,
    ) -> Self {
        let hash = blake3::hash([from, version, recipe, &script].join("\0").as_bytes());
        Self { from: from.into(), recipe, script, tag: hash.to_hex()[..16].into(), purpose }
    }

    fn tools(base: &str) -> Self {
        let links: String = etc::links().map(|(link, to)| format!("link {link} {to}\n")).collect();
        let purpose = format!("building the image from {}", printable(base));
        Self::new(base, "", TOOLS_RECIPE, format!("{TOOLS_SCRIPT}{links}"), purpose)
    }

    fn relay(tools: &Image) -> Result<Self> {
        let purpose = "compiling the relay inside the image".into();
        Ok(Self::new(&tools.name, &tools.id, RELAY_RECIPE, program::compile_script()?, purpose))
    }
}

pub struct Builder<'a> {
    engine: &'a Engine,
    base: String,
    certificates: &'a str,
    progress: &'a dyn Fn(&str),
}

impl<'a> Builder<'a> {
    pub fn new(
        engine: &'a Engine,
        certificates: &'a str,
        progress: &'a dyn Fn(&str),
    ) -> Result<Self> {
        let named = variable("SAFEDEV_IMAGE");
        let base = named.or(Config::load(&engine.client.home)?.container.image);
        let base = base.unwrap_or_else(|| DEFAULT_BASE.into());
        let allowed = |c: char| c.is_ascii_alphanumeric() || "._-/:@".contains(c);
        if !base.starts_with(|c: char| c.is_ascii_alphanumeric()) || !base.chars().all(allowed) {
            bail!(
                "\"{}\" is not the name of a container image; correct SAFEDEV_IMAGE, or `image` \
                 under [container] in config.toml",
                printable(base)
            );
        }
        Ok(Self { engine, base, certificates, progress })
    }

    /// The image to start a box from, built if there is none yet.
    pub fn ensure(&self) -> Result<Image> {
        let (layer, known) = (Layer::tools(&self.base), self.list()?);
        let tools = find(&known, &layer).map_or_else(|| self.once(&layer), Ok)?;
        match find(&known, &Layer::relay(&tools)?) {
            Some(with_relay) => Ok(with_relay),
            None => self.give_relay(tools),
        }
    }

    /// Builds on the base as it is now, with nothing from an earlier build.
    pub fn afresh(&self) -> Result<Image> {
        let turn = self.take_turn()?;
        // Any other base may exist only on this machine.
        let pull = (self.base == DEFAULT_BASE).then_some("--pull");
        let tools = self.build(&Layer::tools(&self.base), pull)?;
        drop(turn);
        self.give_relay(tools)
    }

    /// An image with a relay of its own, if this one cannot run the relay that it is lent.
    pub fn mend(&self, image: &Image) -> Result<Option<Image>> {
        if image.lent_relay.is_none() {
            return Ok(None);
        }
        let run = vec!["run".into(), format!("--user={DEV_ID}")];
        let run = [run, options::confined(&self.engine.traits)].concat();
        let attempt = |program: Vec<String>| self.engine.client.ask(&[&run[..], &program].concat());
        let Err(failure) = attempt(image.relay_arguments(STREAM_ROLE)?) else { return Ok(None) };
        // Where nothing at all runs, another relay would not either.
        if attempt(vec!["--entrypoint=true".into(), image.name.clone()]).is_err() {
            return Ok(None);
        }
        let failure = printable(failure.to_string());
        (self.progress)(&format!("this safedev cannot run in the image: {failure}"));
        self.once(&Layer::relay(image)?).map(Some)
    }

    fn give_relay(&self, tools: Image) -> Result<Image> {
        match program::own() {
            Some(own) => Ok(Image { lent_relay: Some(own), ..tools }),
            None => self.once(&Layer::relay(&tools)?),
        }
    }

    /// Two boxes that start together wait for the same build.
    fn once(&self, layer: &Layer) -> Result<Image> {
        let _turn = self.take_turn()?;
        find(&self.list()?, layer).map_or_else(|| self.build(layer, None), Ok)
    }

    fn take_turn(&self) -> Result<File> {
        let lock = File::create(self.engine.client.home.run_dir().join("image.lock"))?;
        lock.lock()?;
        Ok(lock)
    }

    fn list(&self) -> Result<String> {
        self.engine.client.ask(&["images", "--format", "{{.Tag}} {{.ID}}", REPOSITORY])
    }

    fn build(&self, layer: &Layer, option: Option<&str>) -> Result<Image> {
        (self.progress)(&layer.purpose);
        let client = &self.engine.client;
        let context = client.home.run_dir().join("image");
        let files = Dir::open(&client.home.run_dir())?.make_dir("image")?;
        files.write("Dockerfile", layer.recipe.as_bytes(), 0o644)?;
        files.write("script.sh", layer.script.as_bytes(), 0o644)?;
        files.write("certificates.pem", self.certificates.as_bytes(), 0o644)?;

        let (output, writer) = io::pipe()?;
        // Nothing of a repo's runs here, and the host's network is the one that its proxy is on.
        let mut build =
            (client.command().args(["build", "--network=host", "--no-cache", "--force-rm"]))
                .args(option)
                .arg(format!("--build-arg=BASE={}", layer.from))
                .arg(format!("--tag={REPOSITORY}:{}", layer.tag))
                .arg(&context)
                .stdout(writer.try_clone()?)
                .stderr(writer)
                .spawn()
                .wrap_err_with(|| format!("cannot run {}", client.kind))?;
        let mut last = VecDeque::new();
        for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
            let line = plain(&line);
            if !line.is_empty() {
                (self.progress)(&format!("{}: {line}", layer.purpose));
                last.push_back(line);
                last.drain(..last.len().saturating_sub(LAST_LINES));
            }
        }
        let built = build.wait()?.success();
        // Only disk space is at stake.
        let _ = client.ask(&["image", "prune", "--force", "--filter", SCAFFOLDING]);
        if !built {
            bail!(
                "{} failed at {}. Check the network, or name another base with SAFEDEV_IMAGE. \
                 Its last words:\n{}",
                client.kind,
                layer.purpose,
                Vec::from(last).join("\n")
            );
        }
        find(&self.list()?, layer).ok_or_eyre("the engine built the image, but does not list it")
    }
}

fn find(listed: &str, layer: &Layer) -> Option<Image> {
    let id = listed.lines().find_map(|line| line.strip_prefix(&layer.tag)?.strip_prefix(' '))?;
    Some(Image { name: format!("{REPOSITORY}:{}", layer.tag), id: id.into(), lent_relay: None })
}

/// Docker colours what a step writes to stderr, and progress bars rewrite their line.
fn plain(line: &[u8]) -> String {
    let line = String::from_utf8_lossy(line).replace("\x1b[91m", "").replace("\x1b[0m", "");
    printable(line.trim().rsplit('\r').next().unwrap_or_default())
}
