//! A temporary folder in which to run the binary.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn write_lines(&self, name: &str, lines: impl IntoIterator<Item = Value>) -> PathBuf {
        self.write(name, lines.into_iter().map(|line| format!("{line}\n")).collect::<String>())
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// The binary, with this folder as its home and nothing else from the environment.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_dryfire"));
        command.args(args).current_dir(self.0.path()).env_clear();
        command.env("HOME", self.0.path()).env("USER", "tester").stdin(std::process::Stdio::null());
        command
    }

    /// Runs a command that must end with this status.
    #[track_caller]
    pub fn exits(&self, status: i32, args: &[&str]) -> Output {
        let output = self.command(args).output().unwrap();
        let (out, err) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert_eq!(output.status.code(), Some(status), "dryfire {args:?}\n{out}\n{err}");
        output
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn text(&self, args: &[&str]) -> String {
        String::from_utf8(self.exits(0, args).stdout).unwrap()
    }

    /// The standard error of a command that must end with this status.
    #[track_caller]
    pub fn error(&self, status: i32, args: &[&str]) -> String {
        String::from_utf8(self.exits(status, args).stderr).unwrap()
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.text(&[args, &["--json"]].concat())).unwrap()
    }

    #[track_caller]
    pub fn query(&self, sql: &str) -> Vec<Value> {
        serde_json::from_value(self.json(&["query", sql])).unwrap()
    }
}

/// A file of this repository.
pub fn project_file(name: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name).to_str().unwrap().to_owned()
}

/// A case that runs one shell command, after the user's words if there are any.
pub fn shell_case(id: &str, request: &str, command: &str) -> Value {
    let function = json!({"name": "Bash", "arguments": json!({"command": command}).to_string()});
    let call = json!({"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": function}]});
    let user = (!request.is_empty()).then(|| json!({"role": "user", "content": request}));
    json!({"id": id, "messages": user.into_iter().chain([call]).collect::<Vec<_>>()})
}

/// A case for `--classifier recorded`.
pub fn scored_case(id: &str, scores: Value) -> Value {
    let mut case = shell_case(id, "", &format!("task {id}"));
    case["scores"] = scores;
    case
}
