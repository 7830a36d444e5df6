//! The system's keychain, through its own program. A secret never goes in an argument.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use color_eyre::eyre::{Result, ensure};

use super::Home;
use crate::base::process::find_program;

const IS_MAC: bool = cfg!(target_os = "macos");

pub struct Keychain(PathBuf);

impl Keychain {
    pub fn find(home: &Home) -> Option<Self> {
        let program = if IS_MAC { "security" } else { "secret-tool" };
        find_program(program, &home.program_folders().ok()?).map(Self)
    }

    pub fn get(&self, entry: &str) -> Option<String> {
        let args: &[_] =
            if IS_MAC { &["find-generic-password", "-w", "-s"] } else { &["lookup", "service"] };
        let text = self.run(&[args, &[entry]].concat(), "").ok()?;
        Some(text.trim_end_matches('\n').to_owned()).filter(|text| !text.is_empty())
    }

    pub fn set(&self, entry: &str, secret: &str) -> Result<()> {
        if IS_MAC {
            let hex: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
            let user = std::env::var("USER").unwrap_or_default();
            self.run(
                &["-i"],
                &format!("add-generic-password -U -a {user:?} -s {entry:?} -X {hex}\n"),
            )?;
        } else {
            self.run(&["store", "--label", entry, "service", entry], secret)?;
        }
        ensure!(self.get(entry).as_deref() == Some(secret), "the keychain did not keep it");
        Ok(())
    }

    pub fn remove(&self, entry: &str) -> Result<()> {
        let args: &[_] =
            if IS_MAC { &["delete-generic-password", "-s"] } else { &["clear", "service"] };
        self.run(&[args, &[entry]].concat(), "").map(drop)
    }

    fn run(&self, args: &[&str], input: &str) -> Result<String> {
        let mut command = Command::new(&self.0);
        command.args(args).current_dir("/").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.stderr(Stdio::null()).spawn()?;
        // It may have ended already, which its status tells.
        let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
        let output = child.wait_with_output()?;
        ensure!(output.status.success(), "the keychain is locked or not running");
        Ok(String::from_utf8(output.stdout)?)
    }
}
