//! A container from its start to its end.

use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use color_eyre::eyre::{Result, WrapErr, bail};

use super::engine::{Client, Engine};
use super::gauge::Gauge;
use super::image::Image;
use super::options::{self, Options};
use crate::backend::{Running, Usage};
use crate::base::process::last_words;
use crate::relay::mux;
use crate::relay::protocol::{STREAM_ROLE, WARDEN_ROLE};

const TIME_TO_START: Duration = Duration::from_secs(120);
const TIME_TO_END: Duration = Duration::from_secs(5);

pub struct RunningContainer {
    client: Client,
    name: String,
    /// The engine's `run`, until the container is known to be gone.
    attached: Option<Child>,
    /// What that wrote to stderr, sent when it ends.
    last_words: Receiver<String>,
    link: Option<UnixStream>,
    gauge: Option<Gauge>,
    /// The arguments of `run` for its warden, but for the warden's own.
    warden: Vec<String>,
}

impl RunningContainer {
    pub fn start(
        engine: &Engine,
        name: &str,
        options: &Options,
        image: &Image,
    ) -> Result<(UnixStream, Self)> {
        let client = engine.client.clone();
        let kind = client.kind;
        let ((from_guest, stdout), (stdin, to_guest)) = (io::pipe()?, io::pipe()?);
        let (complaints, stderr) = io::pipe()?;
        let last_words = last_words(complaints)?;
        let attached = (client.command().args(["run", "--interactive", "--sig-proxy=false"]))
            .args(&options.words)
            .args(image.relay_arguments(STREAM_ROLE)?)
            // The relay ignores it. It tells the gauge which process is this container's.
            .arg(name)
            .stdin(Stdio::from(stdin))
            .stdout(stdout)
            .stderr(stderr)
            .spawn()
            .wrap_err_with(|| format!("cannot run {kind}"))?;
        let (name, attached) = (name.to_owned(), Some(attached));
        let warden =
            [options::for_warden(&engine.traits), image.relay_arguments(WARDEN_ROLE)?].concat();
        let mut running =
            Self { client, name, attached, last_words, link: None, gauge: None, warden };

        let on_fault = |fault| tracing::warn!("the link to the container broke: {fault}");
        match mux::host(from_guest, to_guest, TIME_TO_START, on_fault) {
            Ok(link) => {
                running.link = Some(link.try_clone()?);
                Ok((link, running))
            }
            Err(error) => {
                let said = running.last_words.recv_timeout(TIME_TO_END).unwrap_or_default();
                let cause = if said.is_empty() { error.to_string() } else { said };
                bail!("{kind} could not start the box: {cause}")
            }
        }
    }
}

impl Running for RunningContainer {
    fn measure(&mut self) -> Usage {
        if self.attached.is_none() {
            return Usage::default();
        }
        self.gauge.get_or_insert_with(|| Gauge::new(&self.client, &self.name)).read()
    }

    fn warden(&self) -> Result<Command> {
        let (pid, mut command) = (self.client.first_process(&self.name)?, self.client.command());
        command.args(["run", "--interactive", "--sig-proxy=false"]).args(&self.warden);
        command.args([&pid.to_string(), "/", "poll"]);
        Ok(command)
    }

    fn stop(&mut self) -> Result<()> {
        self.gauge = None;
        let Some(mut attached) = self.attached.take() else { return Ok(()) };
        self.link.take().map(|link| link.shutdown(Shutdown::Both));
        match self.last_words.recv_timeout(TIME_TO_END) {
            Ok(words) if !words.is_empty() => tracing::warn!("{}: {words}", self.client.kind),
            Err(mpsc::RecvTimeoutError::Timeout) => attached.kill()?,
            _ => {}
        }
        // Success is the relay's own, so the container has ended. Anything else may be the client's.
        if attached.wait()?.success() {
            return Ok(());
        }
        // A stopped engine has ended its containers, and cannot be asked.
        self.client.check().map_or(Ok(()), |()| self.client.remove(&self.name))
    }
}

impl Drop for RunningContainer {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}
