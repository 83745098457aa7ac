//! The `leeway` command.

use std::path::PathBuf;

fn main() -> std::process::ExitCode {
    leeway_cli::main(&[itself().into()], std::env::args_os()).into()
}

/// The path by which it was started. That of a link outlasts an upgrade, and its target's may not.
fn itself() -> PathBuf {
    let real = std::env::current_exe().unwrap_or_else(|_| "leeway".into());
    let installs = std::env::args_os().any(|word| word == "install");
    let called =
        std::env::args_os().next().filter(|_| installs).and_then(|name| which::which(name).ok());
    let is_itself = |path: &PathBuf| path.canonicalize().ok() == real.canonicalize().ok();
    called.and_then(|path| std::path::absolute(path).ok()).filter(is_itself).unwrap_or(real)
}
